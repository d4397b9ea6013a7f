project(
  'sluice',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'buildtype=debugoptimized'],
)

toolkit = subproject('cuda-toolkit')
cudart_dep = toolkit.get_variable('cudart')
cufft_dep = toolkit.get_variable('cufft')
nvrtc_dep = toolkit.get_variable('nvrtc')
cuda = toolkit.get_variable('cuda')

fmt_dep = dependency('fmt', version: '>=9')
threads_dep = dependency('threads')
