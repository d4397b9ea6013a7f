tbb_dep = dependency('tbb', version: '>=2021', include_type: 'system', required: false)
# ThreadSanitizer cannot see how an uninstrumented oneTBB hands tasks over, and takes each for a race.
if not tbb_dep.found() or get_option('b_sanitize') == 'thread'
  subdir_done()
endif

device_tests += {
  'name': 'reconstruction',
  'program': executable('reconstruction', 'main.cpp', cuda.process('kernels.cu'), dependencies: [sluice_dep, tbb_dep]),
}
