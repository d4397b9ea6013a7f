catch2_tests += {
  'program': 'core',
  'sources': files('futex_test.cpp'),
  'dependencies': [declare_dependency(include_directories: '../../lib')],
}
