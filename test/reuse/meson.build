catch2_tests += {
  'program': 'reuse',
  'sources': files('frames_test.cpp', 'order_test.cpp', 'reuse_test.cpp', 'shortage_test.cpp'),
  'dependencies': [support_dep],
}
