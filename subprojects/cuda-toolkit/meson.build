# Finds the CUDA toolkit for Sluice and sluice-sim. Device code goes through the `cuda` generator and
# not Meson's CUDA language, so that the host compiler links everything against the shared runtime.
project('cuda-toolkit', 'cpp', meson_version: '>=1.0')

fs = import('fs')
cpp = meson.get_compiler('cpp')
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
if not nvcc.found()
  error('Put nvcc from the CUDA Toolkit 12.8 or later on PATH, or let ./dev install it.')
endif

version = run_command(nvcc, '--version', check: true).stdout().split('release ')[1].split(',')[0]
if version.version_compare('<12.8')
  error('@0@ is from CUDA @1@, but Sluice needs 12.8 or later.'.format(nvcc.full_path(), version))
endif

# NVIDIA's installer, conda and the distributions each lay the toolkit out their own way; nvcc knows which.
nvcc_args = ['-ccbin=' + cpp.cmd_array()[-1], '-std=c++20']
dry_run = run_command(nvcc, nvcc_args, '--dryrun', '-E', '-x', 'cu', '/dev/null', check: true).stderr()
include_dir = dry_run.contains('INCLUDES="-I') ? dry_run.split('INCLUDES="-I')[1].split('"')[0] : '/usr/include'
include_dir = run_command('realpath', '--no-symlinks', include_dir, check: true).stdout().strip()
lib_dir = fs.parent(include_dir) / 'lib64'
if not fs.exists(lib_dir / 'libcudart.so')
  lib_dir = fs.parent(include_dir) / 'lib'
endif

# Naming the compiler's own folder again would break the standard library's #include_next.
headers = declare_dependency(compile_args: include_dir == '/usr/include' ? [] : ['-isystem' + include_dir])
cudart = declare_dependency(dependencies: [headers, cpp.find_library('cudart', dirs: lib_dir)])
foreach name : ['cublas', 'cufft', 'nvrtc']
  found = cpp.find_library(name, dirs: lib_dir, required: false)
  set_variable(name, found.found() ? declare_dependency(dependencies: [headers, found]) : found)
endforeach

nvcc_args += '-Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra'
if get_option('optimization') in ['1', '2', '3']
  nvcc_args += '-O' + get_option('optimization')
endif
if get_option('debug')
  nvcc_args += '-g'
endif
if get_option('werror')
  nvcc_args += ['-Werror=all-warnings', '-Xcompiler=-Werror']
endif
foreach sanitizer : get_option('b_sanitize').split(',')
  if sanitizer != 'none'
    nvcc_args += '-Xcompiler=-fsanitize=' + sanitizer
  endif
endforeach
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

summary({'Version': version, 'Libraries': lib_dir, 'Architectures': get_option('cuda-archs')}, list_sep: ' ')
