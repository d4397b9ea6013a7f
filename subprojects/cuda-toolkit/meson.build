# Finds the CUDA toolkit for Sluice and sluice-sim. Device code goes through the `cuda` generator and
# not Meson's CUDA language, so that the host compiler links everything against the shared runtime.
project('cuda-toolkit', 'cpp', meson_version: '>=1.0')

fs = import('fs')
cpp = meson.get_compiler('cpp')
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc')
root = fs.parent(fs.parent(nvcc.full_path()))
include_dir = root / 'include'
lib_dir = root / 'lib64'

headers = declare_dependency(compile_args: ['-isystem', include_dir])
cudart = declare_dependency(dependencies: [headers, cpp.find_library('cudart', dirs: lib_dir)])
cufft = declare_dependency(dependencies: [headers, cpp.find_library('cufft', dirs: lib_dir)])
nvrtc = declare_dependency(dependencies: [headers, cpp.find_library('nvrtc', dirs: lib_dir)])

nvcc_args = ['-std=c++20', '-O2', '-Xcompiler=-fPIC,-Wall,-Wextra']
foreach arch : get_option('cuda-archs')
  number = arch.split('-')[0]
  if not arch.endswith('-virtual')
    nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(number)
  endif
  if not arch.endswith('-real')
    nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(number)
  endif
endforeach

# Use: executable('x', cuda.process('x.cu', extra_args: ['-I...']), dependencies: cudart)
cuda = generator(
  nvcc,
  output: '@BASENAME@.cu.o',
  depfile: '@BASENAME@.cu.d',
  arguments: nvcc_args + ['@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
