sluice_tool = executable(
  'sluice',
  files('cache_command.cpp', 'command_line.cpp', 'compile_command.cpp', 'info_command.cpp', 'main.cpp'),
  include_directories: '../lib',
  cpp_args: '-DSLUICE_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [sluice_jit_dep, cli11_dep, fmt_dep],
  # Optimising CLI11 takes far longer than it could ever save.
  override_options: in_large_units + ['optimization=0'],
  kwargs: program_settings,
)
