spectrometer_dep = declare_dependency(
  include_directories: '.',
  link_with: static_library('spectrometer', 'producers.cpp', cuda.process('power.cu'), dependencies: sluice_fft_dep),
  dependencies: sluice_fft_dep,
)

device_tests += {
  'name': 'spectrometer',
  'program': executable('spectrometer', 'main.cpp', dependencies: spectrometer_dep),
}
