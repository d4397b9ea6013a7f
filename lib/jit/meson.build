sluice_jit_args = ['-DSLUICE_CUDA_INCLUDE_DIR="@0@"'.format(toolkit.get_variable('include_dir'))]

sluice_jit_lib = library(
  'sluice-jit',
  files(
    'directory_store.cpp',
    'entry.cpp',
    'file.cpp',
    'flags.cpp',
    'header_search.cpp',
    'kernel.cpp',
    'kernel_cache.cpp',
    'kernel_code.cpp',
    'kernel_compiler.cpp',
    'kernel_source.cpp',
    'module.cpp',
    'nvrtc_compile.cpp',
    'program_builder.cpp',
    'program_cache.cpp',
    'sha256.cpp',
    'snapshot.cpp',
    'source_scanner.cpp',
    'source_text.cpp',
    'standard_headers.cpp',
    'target.cpp',
    'toolkit.cpp',
    'variables.cpp',
  ),
  cpp_args: sluice_jit_args,
  include_directories: '..',
  dependencies: [sluice_dep, nvrtc_dep, nettle_dep, fmt_dep, dependency('dl')],
  kwargs: library_settings,
)

sluice_jit_dep = declare_dependency(link_with: sluice_jit_lib, dependencies: sluice_dep)
