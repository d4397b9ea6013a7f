jit_test_support = declare_dependency(
  link_with: static_library('jit-test-support', 'support.cpp', dependencies: [test_dep, sluice_jit_dep]),
  dependencies: sluice_jit_dep,
)

old_entry = fs.copyfile('data/version-1.kernel')

# These need no device, and fork and stand in for parts of the C library, so they are a program of their own.
device_tests += {
  'name': 'jit-compiler',
  'program': executable(
    'test-jit-compiler',
    files('compiler_test.cpp', 'file_faults.cpp', 'fuzz_test.cpp', 'source_test.cpp', 'store_test.cpp'),
    files('standard_headers_test.cpp'),
    files('../../lib/jit/sha256.cpp', '../../lib/jit/source_scanner.cpp', '../../lib/jit/source_text.cpp'),
    include_directories: '../../lib',
    dependencies: [test_dep, jit_test_support, nvrtc_dep, nettle_dep],
    override_options: in_large_units,
    export_dynamic: true,
  ),
  'env': {'SLUICE_OLD_ENTRY': old_entry.full_path()},
  'depends': [old_entry],
  'host_only': true,
  'stress': true,
}

jit_device_support = declare_dependency(
  link_whole: static_library('jit-test-answer', 'answer.cpp', dependencies: [test_dep, sluice_jit_dep]),
  dependencies: [test_dep, jit_test_support],
)
test_jit = executable(
  'test-jit',
  files('attributes_test.cpp', 'driver_test.cpp', 'kernel_test.cpp', 'variable_test.cpp'),
  dependencies: jit_device_support,
  override_options: in_large_units,
)
device_tests += {'name': 'jit', 'program': test_jit}
device_tests += {
  'name': 'jit-lifetime',
  'program': executable(
    'test-jit-lifetime',
    'lifetime_program.cpp',
    dependencies: [jit_device_support, dependency('dl')],
    export_dynamic: true,
  ),
  'once': true,
}
if with_simulator
  test(
    'jit-odd-devices',
    sluice_sim,
    args: ['--arch', '990,50', '--', test_jit, '[odd-devices]'],
    depends: sluice_sim_preload,
    suite: 'jit',
  )
endif
