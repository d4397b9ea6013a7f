# Every ```cpp block of README.md and docs/*.md must be in an example or in one of these files, which are
# compiled and never run. White space is ignored, and a file may have more where the block has an empty line.
docs_sources = files('kernel_cache.cpp', 'observing.cpp', 'pipelines.cpp', 'scopes.cpp')
docs_device_sources = []
# These need cuFFT's header to compile.
docs_fft_sources = files('fft.cpp')
docs_simulator_sources = files('simulator.cpp')

docs_objects = []
foreach source : docs_device_sources
  docs_objects += cuda.process(source, extra_args: test_cuda_args)
endforeach
docs_code = static_library(
  'docs-code',
  docs_sources,
  with_fft ? docs_fft_sources : [],
  with_simulator ? docs_simulator_sources : [],
  docs_objects,
  cpp_args: ['-O0', '-Wno-unused'],
  dependencies: [test_dep, sluice_dep],
)
test('docs', find_program('check_blocks.sh'), args: [docs_sources, docs_fft_sources, docs_simulator_sources, docs_device_sources], depends: docs_code)
test('guarantees', find_program('check_guarantees.sh'))
