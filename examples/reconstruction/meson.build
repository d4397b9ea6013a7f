tbb_dep = dependency('tbb', version: '>=2021', include_type: 'system', required: false)
if not tbb_dep.found()
  subdir_done()
endif

device_tests += {
  'name': 'reconstruction',
  'program': executable('reconstruction', 'main.cpp', cuda.process('kernels.cu'), dependencies: [sluice_dep, tbb_dep]),
}
