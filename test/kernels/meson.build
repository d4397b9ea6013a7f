catch2_tests += {
  'program': 'kernels',
  'sources': [files('kernels_test.cpp'), cuda.process('instances.cu', extra_args: test_cuda_args + ['-Xptxas=-warn-spills'])],
  'dependencies': [sluice_dep],
}
