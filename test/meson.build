# A folder adds tests by appending to one of two lists in its own meson.build.
#
# Catch2 sources. Entries that name the same program are linked into one executable, test-PROGRAM, and
# there is one program a library. Sources include shared helpers by their path from this folder. Several are
# compiled as one unit, which halves the time, so the names in one program's sources must differ.
#
#   catch2_tests += {
#     'program': 'fft',
#     'sources': [files('plan_pool_test.cpp'), cuda.process('kernels.cu', extra_args: test_cuda_args)],
#     'dependencies': [sluice_fft_dep],
#   }
#
# Any other program that uses the device, and passes by exiting with 0:
#
#   device_tests += {'name': 'demo', 'program': demo, 'args': ['--csv']}
#
# Each program runs on the GPU if there is one. Otherwise it runs under sluice-sim, once in each schedule and once
# with --hidden-sync. The lazy schedule's run has the checking mode on. Then it runs once more with the exact
# allocator. Either kind of entry may also have these:
#
#   'script'      A file to run, in place of a 'program' that is built.
#   'env'         A dictionary of environment variables.
#   'depends'     The targets that it needs at run time.
#   'suite'       The suite that it is in, instead of one with its own name.
#   'once'        If true, it gets only the first of the runs.
#   'stress'      If true, its Catch2 cases tagged [stress] also run in the suite `stress`.
#   'faults'      If true, its Catch2 cases tagged [faults] get a run of their own, and are left out of the others.
#   'plain_cuda'  If true, it does not use Sluice, so it gets one allocator and the driver's default hardware queues.
#   'host_only'   If true, it uses no device, so it runs once and the GPU bundle leaves it out.
#
# The GPU bundle takes the tests and benchmarks that are in the suite `device`.

test_on = get_option('test-on')
if test_on == 'auto'
  test_on = run_command(files('../scripts/has-gpu'), check: false).returncode() == 0 ? 'gpu' : 'simulator'
endif

# Optimising a test takes longer than running it does.
test_args = get_option('optimization') == '2' ? ['-O0'] : []
test_cuda_args = sluice_cuda_args + ['-I' + meson.current_source_dir()]
test_dep = declare_dependency(
  compile_args: test_args,
  include_directories: '.',
  dependencies: [catch2_dep, cudart_dep, fmt_dep, threads_dep, with_simulator ? sluice_sim_dep : []],
)

# With the driver's default of 8, a stream that a test holds shut would often hold up an unrelated one.
all_hardware_queues = {'CUDA_DEVICE_MAX_CONNECTIONS': '32'}
# What the GPU bundle needs built.
bundle_targets = []

foreach folder, wanted : {
  'support': true,
  'core': true,
  'device': true,
  'async': true,
  'memory': true,
  'reuse': true,
  'runtime': true,
  'pipeline': true,
  'streaming': true,
  'channels': true,
  'views': true,
  'observe': true,
  'fft': with_fft,
  'jit': with_jit,
  'kernels': true,
  'interop': true,
  'replay': with_fft and with_jit,
  'stress': with_fft and with_jit,
  'tools': with_tools,
  'examples': with_examples,
  'mpi': with_examples,
  'docs': with_fft and with_jit and with_simulator,
  'conformance': true,
  'released': true,
  'consumer': true,
  'bench': true,
}
  if wanted and fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

programs = {}
foreach entry : catch2_tests
  so_far = programs.get(entry['program'], {})
  merged = so_far + entry
  foreach key, empty : {'sources': [], 'dependencies': [], 'depends': [], 'env': {}}
    merged += {key: so_far.get(key, empty) + entry.get(key, empty)}
  endforeach
  programs += {entry['program']: merged}
endforeach
foreach name, entry : programs
  program = executable(
    'test-' + name,
    entry['sources'],
    dependencies: [test_dep, entry['dependencies']],
    override_options: ['unity=on', 'unity_size=7'],
  )
  device_tests += entry + {'name': name, 'program': program}
endforeach

add_test_setup('default', exclude_suites: ['stress', 'slow', 'packaging'], is_default: not meson.is_subproject())
add_test_setup('all', exclude_suites: ['stress'])
summary('Tests run on', test_on, section: 'Parts')

# The words before the program, for each way of running it.
launchers = {}
if test_on == 'gpu'
  first_run = 'gpu'
  launchers += {'gpu': []}
elif with_simulator
  first_run = 'random'
  simulated = [sluice_sim, '--arch', '90,90,80', '--strict-free']
  foreach schedule : ['random', 'eager', 'lazy']
    launchers += {schedule: simulated + ['--schedule', schedule, '--']}
  endforeach
  launchers += {'hidden-sync': simulated + ['--schedule', 'random', '--hidden-sync', '--']}
else
  warning('There is neither a GPU nor the simulator, so the tests that need a device are left out.')
  subdir_done()
endif

# The suite `quick` is the first run of these, and the target `quick` is what that needs.
quick_tests = ['core', 'channels', 'replay', 'reuse', 'executors', 'trials', 'fft', 'jit', 'jit-lifetime', 'released-core']
quick_targets = []

env_program = find_program('env')
foreach entry : device_tests
  host_only = entry.get('host_only', false)
  plain_cuda = entry.get('plain_cuda', false)
  once = host_only or entry.get('once', false)
  runs = once ? [first_run] : launchers.keys()
  runs += once or plain_cuda ? [] : ['exact']
  foreach run : ['stress', 'faults']
    runs += entry.get(run, false) ? [run] : []
  endforeach

  depends = entry.get('depends', []) + (with_simulator ? [sluice_sim, sluice_sim_preload] : [])
  depends += entry.get('program', [])
  quick = entry['name'] in quick_tests
  quick_targets += quick ? depends : []
  bundle_targets += host_only ? [] : depends
  command = [entry.get('program', []), entry.get('script', []), entry.get('args', [])]

  foreach run : runs
    name = '@0@-@1@'.format(entry['name'], run)
    env = {'SLUICE_CACHE_DIR': meson.current_build_dir() / 'cache' / name}
    env += plain_cuda ? {} : all_hardware_queues
    env += run == 'exact' ? {'SLUICE_ALLOCATOR': 'exact'} : {}
    env += run == 'lazy' ? {'SLUICE_CHECK': '1'} : {}
    cases = entry.get('faults', false) ? ['~[faults]'] : []
    cases = run in ['stress', 'faults'] ? ['[@0@]'.format(run)] : cases
    suites = [entry.get('suite', entry['name'])]
    suites += quick and run == first_run ? ['quick'] : []
    suites += not host_only and run in [first_run, 'exact', 'faults'] ? ['device'] : []
    test(
      name,
      env_program,
      args: [launchers.get(run, launchers[first_run]), command, cases],
      env: env + entry.get('env', {}),
      depends: depends,
      suite: run == 'stress' ? 'stress' : suites,
      timeout: run == 'stress' ? 0 : 600,
    )
  endforeach
endforeach
alias_target('quick', quick_targets)
alias_target('bundle', bundle_targets)

if is_variable('device_bench') and get_option('b_sanitize') == 'none' and not meson.is_subproject()
  test(
    'bundle',
    find_program('bundle_test.sh'),
    args: meson.project_build_root(),
    suite: 'slow',
    timeout: 1800,
  )
endif
