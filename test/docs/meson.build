# Every ```cpp block of README.md and docs/*.md must be in an example, in test/interop, or in one of these, which are
# compiled and never run. White space is ignored, and a file may have more where the block has an empty line.
# The tutorial is the exception. follow_tutorial.sh builds and runs its blocks, as one of the tests in test/consumer.
docs_sources = files('fft.cpp', 'kernel_cache.cpp', 'observing.cpp', 'pipelines.cpp', 'scopes.cpp', 'simulator.cpp')
docs_sources += files('handles.cpp', 'replay.cpp', 'views.cpp')
docs_sources += files('channels.cpp', 'streaming.cpp')
docs_code = static_library(
  'docs-code',
  docs_sources,
  cpp_args: ['-O0', '-Wno-unused'],
  dependencies: [test_dep, sluice_dep],
  override_options: in_large_units,
)

# These read the manual, which the GPU bundle lacks, so they are in a suite that it leaves out.
test('docs', find_program('check_blocks.sh'), args: docs_sources, depends: docs_code, suite: 'consumer')
test('guarantees', find_program('check_guarantees.sh'), suite: 'consumer')
test('links', find_program('check_links.sh'), suite: 'consumer')

if with_examples
  test(
    'hello-output',
    find_program('check_output.sh'),
    args: [meson.project_source_root() / 'README.md', test_on == 'gpu' ? [] : [sluice_sim, '--'], hello],
    depends: sluice_sim_preload,
    suite: 'consumer',
    timeout: 600,
  )
endif
