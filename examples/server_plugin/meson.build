squares = shared_module('squares', cuda.process('plugin.cu', extra_args: sluice_cuda_args), dependencies: sluice_dep)

device_tests += {
  'name': 'server-plugin',
  'program': executable('server', 'server.cpp', dependencies: [cudart_dep, dependency('dl')]),
  'args': [squares],
  'depends': [squares],
}
