catch2_tests += {'program': 'core', 'sources': files('handle_pool_test.cpp'), 'dependencies': [support_dep]}

catch2_tests += {
  'program': 'interop',
  'sources': [files('cub_test.cpp'), cuda.process('cub_sum.cu', extra_args: test_cuda_args)],
  'dependencies': [support_dep],
}

if is_variable('convolution_dep')
  catch2_tests += {'program': 'interop', 'sources': files('thrust_test.cpp'), 'dependencies': [convolution_dep]}
endif

cublas_dep = toolkit.get_variable('cublas')
if cublas_dep.found()
  catch2_tests += {'program': 'interop', 'sources': files('cublas_calls_test.cpp')}
  device_tests += {
    'name': 'cublas',
    'program': executable('test-cublas', 'cublas_program.cpp', dependencies: [test_dep, sluice_dep, cublas_dep]),
    'once': true,
  }
endif

# ./dev puts DLPack's header and NumPy in .deps, since Debian's are older than DLPack 1.
dlpack_dep = declare_dependency(compile_args: '-isystem' + dev_libs / 'include')
# Meson remembers a failed check of a header for good, and ./dev may install this one after a first build.
with_dlpack = (
  fs.exists(dev_libs / 'include/dlpack/dlpack.h')
  or meson.get_compiler('cpp').has_header_symbol('dlpack/dlpack.h', 'DLPACK_MAJOR_VERSION')
)
if not with_dlpack
  subdir_done()
endif
catch2_tests += {'program': 'interop', 'sources': files('dlpack_test.cpp'), 'dependencies': [dlpack_dep]}

# The interpreter lacks the sanitizers' runtimes.
python_dep = dependency('python3', method: 'pkg-config', include_type: 'system', required: false)
if python_dep.found() and get_option('b_sanitize') == 'none'
  lender = shared_module(
    'lender',
    'python_module.cpp',
    name_prefix: '',
    cpp_args: test_args + ['-DPy_LIMITED_API=0x03090000'],
    dependencies: [sluice_dep, dlpack_dep, python_dep.partial_dependency(compile_args: true, includes: true)],
  )
  foreach library : ['numpy', 'torch', 'cupy']
    device_tests += {
      'name': 'dlpack-' + library,
      'script': files('consumers.py'),
      'args': [lender, library],
      'depends': [lender],
      'env': library == 'numpy' ? {'PYTHONPATH': meson.project_source_root() / '.deps/python'} : {},
      'once': true,
    }
  endforeach
endif
