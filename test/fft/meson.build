if not with_simulator
  subdir_done()
endif

catch2_tests += {
  'program': 'fft',
  'sources': files('arrays_test.cpp', 'plan_pool_test.cpp', 'support.cpp', 'transform_test.cpp'),
  'dependencies': [sluice_fft_dep, support_dep],
  'stress': true,
}

device_tests += {
  'name': 'fft-exit',
  'program': executable('test-fft-exit', 'exit_test.cpp', cpp_args: test_args, dependencies: [sluice_fft_dep, sluice_sim_dep]),
  'once': true,
}
