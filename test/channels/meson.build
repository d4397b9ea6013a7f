catch2_tests += {
  'program': 'channels',
  'sources': files('rates_test.cpp', 'pressure_test.cpp', 'endings_test.cpp'),
  'dependencies': [support_dep],
}

# These use the stress tests' harness.
if with_fft and with_jit
  catch2_tests += {'program': 'trials', 'sources': files('random_lines_test.cpp', 'long_line_test.cpp')}
endif
