nvtx_tool = shared_module('nvtx-tool', 'nvtx_tool.cpp', dependencies: cudart_dep.partial_dependency(compile_args: true))

catch2_tests += {
  'program': 'core',
  'sources': files('counters_test.cpp', 'formats_test.cpp'),
  'dependencies': [support_dep, dependency('dl')],
  'env': {'SLUICE_NVTX_TOOL': nvtx_tool.full_path()},
  'depends': [nvtx_tool],
  'stress': true,
}
