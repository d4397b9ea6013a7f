if with_fft
  subdir('spectrometer')
endif
subdir('reconstruction')
subdir('server_plugin')
