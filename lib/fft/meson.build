# Meson 1.0 leaves a generated object out of a library's static twin unless it comes with a dependency.
fft_device_code = declare_dependency(sources: cuda.process('kernels.cu', extra_args: sluice_cuda_args))

sluice_fft_lib = library(
  'sluice-fft',
  files('axes.cpp', 'geometry.cpp', 'plan.cpp', 'plan_pool.cpp', 'transform.cpp'),
  include_directories: '..',
  dependencies: [sluice_dep, cufft_dep, fmt_dep, fft_device_code],
  kwargs: library_settings,
)

sluice_fft_dep = declare_dependency(link_with: sluice_fft_lib, dependencies: [sluice_dep, cufft_dep])
