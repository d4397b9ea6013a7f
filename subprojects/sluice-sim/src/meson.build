subdir('ptx')

cuda_libraries = [toolkit.get_variable('lib_dir') / 'libcudart.so']
if cufft_dep.found()
  cuda_libraries += toolkit.get_variable('lib_dir') / 'libcufft.so'
endif
# Not as `input`, which Meson refuses for a toolkit installed inside the checkout.
stubs = custom_target(
  output: 'stubs.cpp',
  command: [find_program('api/make-stubs'), cuda_libraries],
  capture: true,
)

# Apart from the rest, because the stubs do not have the signatures in NVIDIA's headers.
stubs_library = static_library('sluice-sim-stubs', stubs, override_options: simulator_options, pic: true)

options_library = static_library(
  'sluice-sim-options',
  'options.cpp',
  cpp_args: simulator_args,
  dependencies: cuda_headers_dep,
  override_options: simulator_options,
  pic: true,
)

exports = meson.current_source_dir() / 'exports.map'
sluice_sim_preload = shared_library(
  'sluice-sim',
  files(
    'api/allocation.cpp',
    'api/attributes.cpp',
    'api/call.cpp',
    'api/capture.cpp',
    'api/controls.cpp',
    'api/copy.cpp',
    'api/device.cpp',
    'api/edge_data.cpp',
    'api/event.cpp',
    'api/graph.cpp',
    'api/graph_exec.cpp',
    'api/graph_nodes.cpp',
    'api/launch.cpp',
    'api/library.cpp',
    'api/node_calls.cpp',
    'api/other_libraries.cpp',
    'api/per_thread.cpp',
    'api/pool.cpp',
    'api/registration.cpp',
    'api/runtime.cpp',
    'api/stream.cpp',
    'checker.cpp',
    'executable.cpp',
    'findings.cpp',
    'graph.cpp',
    'kernel_run.cpp',
    'kernel_task.cpp',
    'memory.cpp',
    'memory_tasks.cpp',
    'module.cpp',
    'ordering.cpp',
    'process.cpp',
    'scheduler.cpp',
    'scheduler_threads.cpp',
    'shadow.cpp',
    'simulator.cpp',
    'task.cpp',
    'transfer.cpp',
  ),
  cufft_dep.found() ? files('api/cufft.cpp', 'fft.cpp') : [],
  cpp_args: simulator_args,
  include_directories: '../include',
  dependencies: [cuda_headers_dep, fftw_dep, fmt_dep, ptx_dep, threads_dep],
  link_with: options_library,
  link_whole: stubs_library,
  link_args: private_runtime + ['-Wl,--version-script=' + exports, '-Wl,-Bsymbolic-functions'],
  link_depends: exports,
  override_options: simulator_options,
  install: true,
)
