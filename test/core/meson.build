catch2_tests += {
  'program': 'core',
  'sources': files('misuse_test.cpp'),
  'dependencies': [sluice_dep],
}
