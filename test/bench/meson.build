bench_include = include_directories('.')
if with_simulator and is_variable('matched_filter_dep')
  subdir('device')
endif

# The do-nothing runtime wraps malloc, which a sanitizer does too.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

cpp = meson.get_compiler('cpp')

# It takes over from NVIDIA's libraries by coming before them in a program's list of libraries.
null_cuda = shared_library(
  'null-cuda',
  files('null_cuda/counters.cpp', 'null_cuda/memory.cpp', 'null_cuda/runtime.cpp', 'null_cuda/streams.cpp'),
  files('null_cuda/graphs.cpp'),
  with_fft ? files('null_cuda/cufft.cpp') : [],
  dependencies: cudart_dep.partial_dependency(compile_args: true),
  override_options: in_large_units,
  build_by_default: false,
)

case_sources = files('cases/by_hand.cpp', 'cases/graphs.cpp', 'cases/replay.cpp', 'cases/sluice.cpp')
case_deps = [sluice_dep]
bench_args = []
bench_sources = files(
  'callgrind.cpp',
  'cases/cases.cpp',
  'main.cpp',
  'measure.cpp',
  'memory/sluice.cpp',
  'memory/table.cpp',
  'model.cpp',
  'process.cpp',
  'report.cpp',
  'studies.cpp',
  'waiting.cpp',
)
if with_fft
  case_sources += files('cases/fft_lease.cpp')
  case_deps += sluice_fft_dep
  bench_args += '-DBENCH_FFT'
endif
if with_jit
  case_sources += files('cases/kernel_hit.cpp')
  case_deps += sluice_jit_dep
  bench_sources += files('disk_hit.cpp')
  bench_args += '-DBENCH_JIT'
endif
bench_cases = static_library(
  'bench-cases',
  case_sources,
  dependencies: case_deps,
  override_options: in_large_units,
  build_by_default: false,
)

test(
  'counts',
  executable(
    'test-counts',
    'counts_test.cpp',
    cpp_args: [bench_args, test_args],
    link_with: [null_cuda, bench_cases],
    dependencies: [case_deps, catch2_dep],
  ),
  # A preloaded simulator would come before the do-nothing runtime.
  env: {'LD_PRELOAD': '', 'SLUICE_CACHE_DIR': meson.current_build_dir() / 'cache'},
  suite: 'bench',
  timeout: 600,
)

peer_deps = [dependency('tbb', include_type: 'system', required: false)]
if peer_deps[0].found()
  bench_sources += files('cases/tbb.cpp')
  bench_args += '-DBENCH_TBB'
endif
# Taskflow is only headers, with no pkg-config file. Meson remembers a failed has_header for good.
if fs.exists(dev_libs / 'include/taskflow/taskflow.hpp') or cpp.has_header('taskflow/taskflow.hpp')
  peer_deps += declare_dependency(compile_args: '-isystem' + dev_libs / 'include')
  bench_sources += files('cases/taskflow.cpp')
  bench_args += '-DBENCH_TASKFLOW'
endif

sluice_bench = executable(
  'sluice-bench',
  bench_sources,
  cuda.process('memory/cub.cu', extra_args: sluice_cuda_args + ['-I' + meson.current_source_dir()]),
  cpp_args: bench_args,
  link_with: [null_cuda, bench_cases],
  dependencies: [case_deps, peer_deps, fmt_dep],
  build_by_default: false,
)
alias_target('bench', sluice_bench)
