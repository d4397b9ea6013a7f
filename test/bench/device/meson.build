device_cuda_args = test_cuda_args + [
  '-I' + meson.current_source_dir() / '..',
  '-I' + meson.project_source_root() / 'examples/matched_filter',
  '-I' + meson.project_source_root() / 'subprojects/sluice-sim/include',
]

device_bench = executable(
  'sluice-device-bench',
  files('../waiting.cpp', 'main.cpp', 'matched_filter.cpp', 'spectrometer.cpp', 'support.cpp'),
  cuda.process('allocators.cu', 'bandwidth.cu', 'empty_kernels.cu', 'replay.cu', 'search_by_hand.cu', extra_args: device_cuda_args),
  include_directories: bench_include,
  dependencies: [matched_filter_dep, spectrometer_dep, sluice_sim_dep, fmt_dep],
  build_by_default: false,
)
alias_target('device-bench', device_bench, sluice_sim, sluice_sim_preload)
bundle_targets += [device_bench, matched_filter, sluice_tool]

# Meson builds all that a test or a benchmark depends on by default, so these name the program only by its path.
foreach name : ['empty_kernels', 'replay', 'matched_filter', 'spectrometer', 'allocators', 'waiting', 'bandwidth']
  benchmark(
    name,
    find_program('env'),
    args: [test_on == 'gpu' ? [] : [sluice_sim, '--'], device_bench.full_path(), name],
    env: {'SLUICE_CACHE_DIR': meson.current_build_dir() / 'cache'} + all_hardware_queues,
    depends: sluice_sim_preload,
    suite: 'device',
    timeout: 600,
  )
endforeach
