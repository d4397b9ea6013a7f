subdir('hello')
if with_fft and with_jit
  subdir('matched_filter')
  subdir('live_search')
  subdir('mpi')
endif
if with_fft
  subdir('convolution')
  subdir('spectrometer')
endif
subdir('conjugate_gradient')
subdir('reconstruction')
subdir('server_plugin')
