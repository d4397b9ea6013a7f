device_tests += {
  'name': 'conjugate-gradient',
  'program': executable(
    'conjugate-gradient',
    cuda.process('main.cu', extra_args: sluice_cuda_args),
    dependencies: sluice_dep,
  ),
}
