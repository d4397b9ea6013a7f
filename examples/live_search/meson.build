device_tests += {
  'name': 'live-search',
  'program': executable(
    'live_search',
    'main.cpp',
    cuda.process('filters.cu', 'search.cu', extra_args: sluice_cuda_args),
    dependencies: [matched_filter_inputs_dep, sluice_fft_dep],
  ),
}
