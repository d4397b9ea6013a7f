catch2_tests += {
  'program': 'core',
  'sources': files('memory_test.cpp', 'nested_test.cpp'),
  'dependencies': [support_dep],
}
