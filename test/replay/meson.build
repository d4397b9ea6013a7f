catch2_tests += {
  'program': 'replay',
  'sources': files('recording_test.cpp'),
  'dependencies': [support_dep, sluice_fft_dep, sluice_jit_dep],
}
