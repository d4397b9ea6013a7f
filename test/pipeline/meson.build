catch2_tests += {
  'program': 'core',
  'sources': files('ending_test.cpp', 'graph_test.cpp', 'flow_test.cpp', 'producer_test.cpp'),
  'dependencies': [support_dep],
}
