sluice_include = include_directories('../include')

sluice_sources = files(
  'core/error.cpp',
  'core/process.cpp',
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
