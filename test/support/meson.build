support_dep = declare_dependency(
  link_with: static_library(
    'test-support',
    'support.cpp',
    cuda.process('kernels.cu', extra_args: test_cuda_args),
    dependencies: [test_dep, sluice_dep],
  ),
  dependencies: sluice_dep,
)
