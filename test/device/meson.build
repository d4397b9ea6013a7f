catch2_tests += {
  'program': 'core',
  'sources': files('stream_test.cpp'),
  'dependencies': [support_dep],
}
