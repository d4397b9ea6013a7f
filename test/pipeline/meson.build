catch2_tests += {
  'program': 'core',
  'sources': files('graph_test.cpp', 'flow_test.cpp', 'producer_test.cpp'),
  'dependencies': [support_dep],
}
