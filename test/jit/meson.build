jit_test_support = declare_dependency(
  link_with: static_library('jit-test-support', 'support.cpp', dependencies: [test_dep, sluice_jit_dep]),
  dependencies: sluice_jit_dep,
)

# These need no device, and fork and stand in for parts of the C library, so they are a program of their own.
device_tests += {
  'name': 'jit-compiler',
  'program': executable(
    'test-jit-compiler',
    files('compiler_test.cpp', 'file_faults.cpp', 'fuzz_test.cpp', 'source_test.cpp', 'store_test.cpp'),
    objects: sluice_jit_lib.extract_objects('sha256.cpp', 'source_scanner.cpp', 'source_text.cpp'),
    cpp_args: '-DSLUICE_JIT_TEST_DATA="@0@"'.format(meson.current_source_dir() / 'data'),
    include_directories: '../../lib',
    dependencies: [test_dep, jit_test_support, nvrtc_dep, nettle_dep],
    export_dynamic: true,
  ),
  'once': true,
  'stress': true,
}
