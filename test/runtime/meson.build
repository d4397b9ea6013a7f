catch2_tests += {
  'program': 'core',
  'sources': files('context_test.cpp', 'embedding_test.cpp', 'failure_test.cpp', 'several_devices_test.cpp'),
  'dependencies': [support_dep],
}

# Each case forks before CUDA is first used, so these cannot share a program with the others.
device_tests += {
  'name': 'process',
  'program': executable('test-process', 'process_test.cpp', dependencies: [test_dep, support_dep]),
}
