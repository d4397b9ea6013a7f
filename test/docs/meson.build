# Every ```cpp block of README.md and docs/*.md must be in an example, in the tutorial's files, in
# test/interop, or in one of these, which are compiled and never run. White space is ignored, and a file may have more where the block
# has an empty line.
docs_sources = files('fft.cpp', 'kernel_cache.cpp', 'observing.cpp', 'pipelines.cpp', 'scopes.cpp', 'simulator.cpp')
docs_sources += files('handles.cpp', 'replay.cpp', 'views.cpp')
docs_sources += files('channels.cpp', 'streaming.cpp')
docs_code = static_library(
  'docs-code',
  docs_sources,
  cpp_args: ['-O0', '-Wno-unused'],
  dependencies: [test_dep, sluice_dep],
)

tutorial_producer = static_library('difference', cuda.process('tutorial/difference.cu', extra_args: sluice_cuda_args))
tutorial_settings = {'link_with': tutorial_producer, 'dependencies': sluice_dep, 'cpp_args': test_args}
device_tests += {
  'name': 'tutorial',
  'program': executable('tutorial-test', 'tutorial/test.cpp', kwargs: tutorial_settings),
}

# These read the manual, which the GPU bundle lacks, so they are in a suite that it leaves out.
test('docs', find_program('check_blocks.sh'), args: docs_sources, depends: docs_code, suite: 'consumer')
test('guarantees', find_program('check_guarantees.sh'), suite: 'consumer')
test('links', find_program('check_links.sh'), suite: 'consumer')

# The programs whose output a page shows.
shown = {'docs/tutorial.md': executable('tutorial', 'tutorial/main.cpp', kwargs: tutorial_settings)}
shown += with_examples ? {'README.md': hello} : {}
foreach page, program : shown
  test(
    program.name() + '-output',
    find_program('check_output.sh'),
    args: [meson.project_source_root() / page, test_on == 'gpu' ? [] : [sluice_sim, '--'], program],
    depends: sluice_sim_preload,
    suite: 'consumer',
    timeout: 600,
  )
endforeach
