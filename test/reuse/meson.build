catch2_tests += {
  'program': 'reuse',
  'sources': files(
    'frames_test.cpp',
    'holding_back_test.cpp',
    'order_test.cpp',
    'reuse_test.cpp',
    'shortage_test.cpp',
    'traffic_test.cpp',
  ),
  'dependencies': [support_dep],
}
if with_fft and with_jit
  catch2_tests += {
    'program': 'reuse',
    'sources': files('setting_up_test.cpp'),
    'dependencies': [sluice_fft_dep, sluice_jit_dep],
  }
endif
