catch2_tests += {
  'program': 'core',
  'sources': files('futex_test.cpp', 'misuse_test.cpp'),
  'dependencies': [sluice_dep, declare_dependency(include_directories: '../../lib')],
}
