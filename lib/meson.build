sluice_include = include_directories('../include')

sluice_sources = files(
  'core/error.cpp',
  'core/process.cpp',
  'core/this_thread.cpp',
  'device/device_guard.cpp',
  'device/device_set.cpp',
  'device/devices.cpp',
  'device/event_pool.cpp',
  'device/stream.cpp',
  'device/stream_pool.cpp',
  'device/watcher.cpp',
  'async/cell.cpp',
  'async/completion_queue.cpp',
  'async/future.cpp',
  'async/inline_executor.cpp',
  'async/status.cpp',
  'async/thread_pool.cpp',
  'async/when_all.cpp',
  'memory/allocators.cpp',
  'memory/block.cpp',
  'memory/block_cache.cpp',
  'memory/memory_pool.cpp',
  'runtime/constant.cpp',
  'runtime/context.cpp',
  'runtime/core.cpp',
  'runtime/enqueued_scope.cpp',
  'runtime/handoff.cpp',
  'runtime/runtime.cpp',
  'runtime/runtime_link.cpp',
  'runtime/scope.cpp',
  'runtime/scoped_context.cpp',
)

sluice_lib = library(
  'sluice',
  sluice_sources,
  include_directories: sluice_include,
  dependencies: [cudart_dep, fmt_dep, threads_dep],
  kwargs: library_settings,
)

sluice_dep = declare_dependency(
  include_directories: sluice_include,
  link_with: sluice_lib,
  dependencies: [cudart_dep, threads_dep],
)
