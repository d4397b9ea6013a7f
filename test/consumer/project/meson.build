project('consumer', 'cpp', 'cuda', default_options: ['cpp_std=c++20'])

sluice = [dependency('sluice'), dependency('sluice-fft'), dependency('sluice-jit')]

with_cpp = executable('with-cpp', 'consumer.cpp', dependencies: sluice)
test('simulated', find_program('sluice-sim'), args: ['--', with_cpp])

executable(
  'with-cuda',
  configure_file(input: 'consumer.cpp', output: 'consumer.cu', copy: true),
  cuda_args: '-std=c++20',
  dependencies: sluice,
)
