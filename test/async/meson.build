catch2_tests += {
  'program': 'core',
  'sources': files('future_test.cpp'),
  'dependencies': [support_dep],
}
