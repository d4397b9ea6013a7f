ptx_nvcc = toolkit.get_variable('nvcc')
ptx_nvcc_args = []
foreach arg : toolkit.get_variable('nvcc_args')
  if not arg.startswith('-gencode')
    ptx_nvcc_args += arg
  endif
endforeach

# The interpreter and its readers, with no CUDA runtime in between.
sample_images = []
foreach name, args : {
  'sample.fatbin': ['-fatbin', '-gencode=arch=compute_90a,code=sm_90a', '-gencode=arch=compute_80,code=compute_80'],
  'sample.cubin': ['-cubin', '-lineinfo', '-arch=sm_86'],
}
  sample_images += custom_target(
    input: 'sample.cu',
    output: name,
    command: [ptx_nvcc, ptx_nvcc_args, args, '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: true,
  )
endforeach
# The simulator itself is never sanitized, so a sanitized build gives this test its own copy.
ptx_under_test = ptx_dep
if get_option('b_sanitize') != 'none'
  ptx_under_test = declare_dependency(sources: ptx_sources, include_directories: '../../src', dependencies: ptx_needs)
endif
ptx_test = executable(
  'test-ptx',
  'image_test.cpp',
  'launch_test.cpp',
  cpp_args: '-DSAMPLE_DIR="@0@"'.format(meson.current_build_dir()),
  dependencies: [ptx_under_test, catch2_dep],
)
test('ptx', ptx_test, depends: sample_images, suite: 'ptx', timeout: 600)
test('ptx-stress', ptx_test, args: '[stress]', depends: sample_images, suite: 'stress', timeout: 0)

# Plain CUDA programs. They hold PTX alone, which builds several times faster than a cubin for each
# card, and which a GPU's driver compiles for itself. The two ends of the range of architectures
# use different instructions.
ptx_only = generator(
  ptx_nvcc,
  output: '@BASENAME@.cu.o',
  depfile: '@BASENAME@.cu.d',
  arguments: ptx_nvcc_args + ['--extended-lambda', '@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
foreach name, archs : {'instructions': ['75', '120'], 'language': ['75', '120'], 'thrust': ['75'], 'saxpy': ['75']}
  gencodes = []
  foreach arch : archs
    gencodes += '-gencode=arch=compute_@0@,code=compute_@0@'.format(arch)
  endforeach
  program = executable('ptx-' + name, ptx_only.process(name + '.cu', extra_args: gencodes), dependencies: cudart_dep)
  set_variable('ptx_' + name, program)
  foreach arch : archs
    run = {'args': ['--arch', arch, '--', program], 'depends': sluice_sim_preload, 'timeout': 600}
    if name == 'saxpy'
      benchmark('sim-saxpy', sluice_sim, kwargs: run)
    else
      test('ptx-@0@-@1@'.format(name, arch), sluice_sim, suite: 'ptx', kwargs: run)
    endif
  endforeach
endforeach
