sluice_tool = executable(
  'sluice',
  files('cache_command.cpp', 'command_line.cpp', 'compile_command.cpp', 'info_command.cpp', 'main.cpp'),
  include_directories: '../lib',
  cpp_args: '-DSLUICE_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [sluice_jit_dep, cli11_dep, fmt_dep],
  kwargs: program_settings,
)
