catch2_tests += {
  'program': 'replay',
  'sources': files(
    'fidelity_test.cpp',
    'hazards_test.cpp',
    'memory_test.cpp',
    'producers_test.cpp',
    'random_test.cpp',
    'recording_test.cpp',
  ),
  'dependencies': [support_dep, sluice_fft_dep, sluice_jit_dep],
}
