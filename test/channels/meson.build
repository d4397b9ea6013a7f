catch2_tests += {
  'program': 'channels',
  'sources': files('rates_test.cpp', 'pressure_test.cpp', 'endings_test.cpp'),
  'dependencies': [support_dep],
}
