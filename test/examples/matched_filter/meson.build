matched_filter_tests = executable(
  'test-matched-filter',
  files('npy_test.cpp', 'program_test.cpp', 'search_test.cpp'),
  dependencies: [test_dep, jit_test_support, matched_filter_dep],
  override_options: in_large_units,
)

# The graph runs in every schedule; the reader and the whole program need only one.
device_tests += {'name': 'matched-filter-search', 'program': matched_filter_tests, 'args': ['[search]']}
device_tests += {'name': 'npy', 'program': matched_filter_tests, 'args': ['[npy]'], 'host_only': true, 'stress': true}
device_tests += {
  'name': 'matched-filter',
  'program': matched_filter_tests,
  'args': ['[program]'],
  'env': {'SLUICE_DEMO': matched_filter.full_path()},
  'depends': [matched_filter],
  'once': true,
}
