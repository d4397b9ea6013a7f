project('consumer', 'cpp', 'cuda', default_options: ['cpp_std=c++20'])

sluice = [dependency('sluice'), dependency('sluice-fft'), dependency('sluice-jit')]

executable('with-cpp', 'consumer.cpp', dependencies: sluice)
executable(
  'with-cuda',
  configure_file(input: 'consumer.cpp', output: 'consumer.cu', copy: true),
  cuda_args: '-std=c++20',
  dependencies: sluice,
)
