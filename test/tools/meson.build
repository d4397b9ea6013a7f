device_tests += {
  'name': 'tools',
  'program': executable(
    'test-tools',
    files('tool_test.cpp', '../../lib/jit/sha256.cpp'),
    include_directories: '../../lib',
    dependencies: [test_dep, jit_test_support, nvrtc_dep, nettle_dep, dependency('dl')],
  ),
  'env': {'SLUICE_TOOL': sluice_tool.full_path()},
  'depends': [sluice_tool],
  'host_only': true,
}

test('wheels', files('wheels.sh'), args: [sluice_tool, toolkit.get_variable('include_dir')], suite: 'tools', timeout: 120)
