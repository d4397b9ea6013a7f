# The signals and templates, which the live search reads too.
matched_filter_inputs_dep = declare_dependency(
  include_directories: '.',
  link_with: static_library(
    'matched-filter-inputs',
    files('chirps.cpp', 'search/samples.cpp', 'io/inputs.cpp', 'io/npy.cpp', 'io/text.cpp'),
    dependencies: [fmt_dep, cudart_dep.partial_dependency(compile_args: true)],
    override_options: in_large_units,
  ),
  dependencies: fmt_dep,
)

# All but the command line, so that other programs can run the same search.
matched_filter_lib = static_library(
  'matched-filter',
  cuda.process('search/search.cu', extra_args: sluice_cuda_args),
  files('io/plot.cpp', 'io/report.cpp'),
  dependencies: [sluice_fft_dep, sluice_jit_dep, matched_filter_inputs_dep],
)
matched_filter_dep = declare_dependency(
  link_with: matched_filter_lib,
  dependencies: [sluice_fft_dep, sluice_jit_dep, matched_filter_inputs_dep],
)

# A library, so that the MPI example need not compile CLI11 again.
matched_filter_options = static_library(
  'matched-filter-options',
  'options.cpp',
  dependencies: [cli11_dep, fmt_dep],
  override_options: ['optimization=0'],
)
matched_filter = executable('matched_filter', 'main.cpp', link_with: matched_filter_options, dependencies: matched_filter_dep)

alias_target('demo', matched_filter, with_simulator ? [sluice_sim, sluice_sim_preload] : [])
