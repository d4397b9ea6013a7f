if not with_simulator
  subdir_done()
endif

catch2_tests += {
  'program': 'conformance',
  'plain_cuda': true,
  'faults': true,
  'sources': [
    files(
      'capture_test.cpp',
      'conformance.cpp',
      'errors_test.cpp',
      'graph_memory_test.cpp',
      'graph_test.cpp',
      'graph_update_test.cpp',
      'libraries_test.cpp',
      'memory_test.cpp',
      'streams_test.cpp',
    ),
    cufft_dep.found() ? files('cufft_test.cpp') : [],
    nvrtc_dep.found() ? files('nvrtc_test.cpp') : [],
  ],
  'dependencies': [simulator.get_variable('sluice_sim_fixtures_dep'), cufft_dep, nvrtc_dep],
}

# Which of Thrust's and CUB's calls can be captured.
device_tests += {
  'name': 'thrust-captures',
  'program': simulator.get_variable('ptx_thrust'),
  'args': ['captures'],
  'suite': 'conformance',
  'once': true,
  'plain_cuda': true,
}
