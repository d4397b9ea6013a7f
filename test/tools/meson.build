device_tests += {
  'name': 'tools',
  'program': executable(
    'test-tools',
    'tool_test.cpp',
    cpp_args: '-DSLUICE_TOOL="@0@"'.format(sluice_tool.full_path()),
    dependencies: [test_dep, jit_test_support, nvrtc_dep, dependency('dl')],
  ),
  'depends': [sluice_tool],
  'once': true,
}
