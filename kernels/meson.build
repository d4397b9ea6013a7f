# Device code, as headers that the user's own nvcc compiles:
#   cuda.process('x.cu', extra_args: sluice_cuda_args)
sluice_cuda_args += '-I' + meson.current_source_dir() / 'include'

install_subdir('include/sluice', install_dir: get_option('includedir'))
