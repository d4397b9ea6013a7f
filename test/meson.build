# A folder adds tests by appending to one of two lists in its own meson.build.
#
# Catch2 sources. Entries that name the same program are linked into one executable, test-PROGRAM, and
# there is one program a library. Sources include shared helpers by their path from this folder.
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
# Either entry may also have 'env', a dictionary, and 'depends', the targets that it needs at run time.
# Each program runs on the GPU if there is one, and otherwise under sluice-sim once in each schedule; then
# once more with the exact allocator. A device test with 'once': true gets only the first of these runs,
# and its 'suite' is its name unless it gives another.
# Catch2 cases tagged [stress] also form the suite `stress`, in a program that has 'stress': true.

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

foreach folder, wanted : {
  'support': true,
  'core': true,
  'device': true,
  'async': true,
  'memory': true,
  'runtime': true,
  'pipeline': true,
  'views': true,
  'observe': true,
  'fft': with_fft,
  'jit': with_jit,
  'kernels': true,
  'interop': true,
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
  merged = {'stress': so_far.get('stress', false) or entry.get('stress', false)}
  foreach key, empty : {'sources': [], 'dependencies': [], 'depends': [], 'env': {}}
    merged += {key: so_far.get(key, empty) + entry.get(key, empty)}
  endforeach
  programs += {entry['program']: merged}
endforeach
foreach name, entry : programs
  program = executable('test-' + name, entry['sources'], dependencies: [test_dep, entry['dependencies']])
  device_tests += entry + {'name': name, 'program': program}
endforeach

add_test_setup('default', exclude_suites: ['stress', 'slow'], is_default: not meson.is_subproject())
add_test_setup('all', exclude_suites: ['stress'])
summary('Tests run on', test_on, section: 'Parts')

# A run is a name, the words before the program, and its environment.
runs = []
if test_on == 'gpu'
  runs += [['gpu', [], {}]]
elif with_simulator
  foreach schedule : ['random', 'eager', 'lazy']
    runs += [[schedule, [sluice_sim, '--schedule', schedule, '--arch', '90,90,80', '--strict-free', '--'], {}]]
  endforeach
else
  warning('There is neither a GPU nor the simulator, so the tests that need a device are left out.')
  subdir_done()
endif
runs += [['exact', runs[0][1], {'SLUICE_ALLOCATOR': 'exact'}]]

# The suite `quick` is the first run of these, and the target `quick` is what that needs.
quick_tests = ['core', 'executors', 'trials', 'fft', 'jit', 'jit-lifetime']
quick_targets = []

env_program = find_program('env')
foreach entry : device_tests
  entry_runs = entry.get('once', false) ? [runs[0]] : runs
  if entry.get('stress', false)
    entry_runs += [['stress', runs[0][1], {}]]
  endif
  depends = entry.get('depends', []) + (with_simulator ? [sluice_sim, sluice_sim_preload] : [])
  if entry['name'] in quick_tests
    quick_targets += [entry['program']] + depends
  endif
  foreach run : entry_runs
    name = '@0@-@1@'.format(entry['name'], run[0])
    stress = run[0] == 'stress'
    quick = entry['name'] in quick_tests and run[0] == runs[0][0] ? ['quick'] : []
    test(
      name,
      env_program,
      args: [run[1], entry['program'], entry.get('args', []), stress ? '[stress]' : []],
      env: {'SLUICE_CACHE_DIR': meson.current_build_dir() / 'cache' / name} + run[2] + entry.get('env', {}),
      depends: depends,
      suite: stress ? 'stress' : [entry.get('suite', entry['name'])] + quick,
      timeout: stress ? 0 : 600,
    )
  endforeach
endforeach
alias_target('quick', quick_targets)
