catch2_tests += {
  'program': 'core',
  'sources': files('array_test.cpp', 'slice_test.cpp'),
  'dependencies': [support_dep],
}

catch2_tests += {'program': 'views', 'sources': files('random_test.cpp'), 'dependencies': [support_dep], 'stress': true}

test(
  'mistakes',
  find_program('mistakes.sh'),
  args: [files('mistakes.cpp'), meson.get_compiler('cpp').cmd_array()[-1], sluice_cuda_args, '-isystem' + cuda_include_dir],
  suite: 'consumer',
  timeout: 600,
)
