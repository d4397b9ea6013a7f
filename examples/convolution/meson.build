convolution_dep = declare_dependency(
  include_directories: '..',
  link_with: static_library(
    'convolution',
    cuda.process('stars.cu', extra_args: sluice_cuda_args),
    dependencies: sluice_fft_dep,
  ),
  dependencies: sluice_fft_dep,
)

device_tests += {
  'name': 'convolution',
  'program': executable('convolution', 'main.cpp', dependencies: convolution_dep),
}
