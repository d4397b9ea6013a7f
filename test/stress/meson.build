# Not named `stress`: that suite is the long form, which an ordinary run leaves out.
catch2_tests += {
  'program': 'trials',
  'sources': files(
    'clean_up_test.cpp',
    'endurance_test.cpp',
    'faults_test.cpp',
    'harness.cpp',
    'heap.cpp',
    'random_test.cpp',
    'replay_faults_test.cpp',
    'trial.cpp',
    'trial_model.cpp',
    'waits_test.cpp',
    'workshop.cpp',
  ),
  'dependencies': [sluice_fft_dep, sluice_jit_dep, support_dep],
  'stress': true,
}
