kernels = static_library('sluice-sim-test-kernels', cuda.process('kernels.cu'), dependencies: cudart_dep)
fixture_needs = [catch2_dep, cudart_dep, sluice_sim_dep, threads_dep]
# The conformance tests use these too.
sluice_sim_fixtures_dep = declare_dependency(
  include_directories: '.',
  link_with: [static_library('sluice-sim-fixtures', 'fixtures.cpp', dependencies: fixture_needs), kernels],
  dependencies: fixture_needs,
)

sim_tests = executable(
  'test-sim',
  files('control_test.cpp', 'feature_test.cpp', 'graph_test.cpp', 'misuse_test.cpp', 'race_test.cpp', 'runtime_test.cpp'),
  cufft_dep.found() ? files('fft_test.cpp') : [],
  dependencies: [sluice_sim_fixtures_dep, cufft_dep],
  override_options: ['unity=on', 'unity_size=7'],
)
foreach schedule : ['eager', 'lazy', 'random']
  test(
    'sim-' + schedule,
    sluice_sim,
    args: ['--schedule', schedule, '--devices', '2', '--', sim_tests],
    depends: sluice_sim_preload,
    suite: 'sim',
    timeout: 600,
  )
endforeach

test(
  'sim-launcher',
  find_program('launcher_test.sh'),
  args: [
    sluice_sim,
    sluice_sim_preload,
    toolkit.get_variable('nvcc').full_path(),
    cpp.cmd_array()[-1],
    toolkit.get_variable('lib_dir'),
  ],
  suite: 'sim',
  timeout: 600,
)

benchmark(
  'checker-memory',
  sluice_sim,
  args: ['--', executable('checker-memory', 'checker_memory.cpp', link_with: kernels, dependencies: cudart_dep)],
  depends: sluice_sim_preload,
  timeout: 600,
)
