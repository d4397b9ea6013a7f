# README.md says what these are. Only this file may change.
if not with_simulator
  subdir_done()
endif

released_args = test_args + ['-Wno-deprecated-declarations']
released_dep = declare_dependency(
  compile_args: released_args,
  link_with: static_library(
    'released-harness',
    '0.1/harness.cpp',
    cpp_args: released_args,
    dependencies: [sluice_dep, sluice_sim_dep],
  ),
  dependencies: [sluice_dep, sluice_sim_dep],
)

# The parts of 0.2 that need the header of another library.
released_libraries = []
if cublas_dep.found()
  released_libraries += declare_dependency(compile_args: '-DRELEASED_WITH_CUBLAS')
endif
if with_dlpack
  released_libraries += declare_dependency(compile_args: '-DRELEASED_WITH_DLPACK', dependencies: dlpack_dep)
endif
released_cufft = with_fft ? declare_dependency(compile_args: '-DRELEASED_WITH_CUFFT', dependencies: sluice_fft_dep) : []

released = {
  'core': [
    files('0.1/futures.cpp', '0.1/memory.cpp', '0.1/pipelines.cpp', '0.1/scopes.cpp')
    + files('0.2/libraries.cpp', '0.2/pipelines.cpp', '0.2/scopes.cpp'),
    released_libraries,
  ],
  'simulator': [files('0.1/simulator.cpp', '0.2/simulator.cpp'), released_cufft],
}
if with_fft
  released_cuda_args = sluice_cuda_args + ['-I' + meson.project_source_root() / 'subprojects/sluice-sim/include']
  released_cuda = cuda.process('0.1/fft_and_kernels.cu', '0.2/fft_and_adaptors.cu', extra_args: released_cuda_args)
  released += {'fft': [released_cuda, sluice_fft_dep]}
endif
if with_jit
  released += {'jit': [files('0.1/jit.cpp', '0.2/jit.cpp'), sluice_jit_dep]}
endif
if is_variable('tbb_dep') and tbb_dep.found() and get_option('b_sanitize') != 'thread'
  released += {'tbb': [files('0.1/tbb.cpp'), tbb_dep]}
endif

foreach part, about : released
  device_tests += {
    'name': 'released-' + part,
    'program': executable(
      'released-' + part,
      about[0],
      dependencies: [released_dep, about[1]],
      override_options: in_large_units,
    ),
    'env': {'RELEASED_CACHE': meson.current_source_dir() / '0.1/cache'},
    'once': part == 'simulator',
    'host_only': part == 'tbb',
    'suite': 'released',
  }
endforeach

if is_variable('matched_filter')
  test(
    'released-programs',
    find_program('0.1/programs.sh'),
    args: [sluice_tool, sluice_sim, matched_filter],
    depends: sluice_sim_preload,
    suite: 'released',
    timeout: 600,
  )
endif
test(
  'released-programs-0.2',
  find_program('0.2/programs.sh'),
  args: sluice_sim,
  depends: sluice_sim_preload,
  suite: 'released',
)
