device_tests += {
  'name': 'tools',
  'program': executable(
    'test-tools',
    'tool_test.cpp',
    dependencies: [test_dep, jit_test_support, nvrtc_dep, dependency('dl')],
  ),
  'env': {'SLUICE_TOOL': sluice_tool.full_path()},
  'depends': [sluice_tool],
  'once': true,
}
