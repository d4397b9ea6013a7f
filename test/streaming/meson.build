catch2_tests += {
  'program': 'streaming',
  'sources': files('check_test.cpp', 'fetch_test.cpp', 'function_test.cpp', 'previous_test.cpp', 'serial_test.cpp'),
  'dependencies': [support_dep],
}

test(
  'function-mistakes',
  find_program('../views/mistakes.sh'),
  args: [files('mistakes.cpp'), meson.get_compiler('cpp').cmd_array()[-1], sluice_cuda_args, '-isystem' + cuda_include_dir],
  suite: 'consumer',
  timeout: 600,
)
