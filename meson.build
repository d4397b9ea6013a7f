project(
  'sluice',
  'cpp',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'buildtype=debugoptimized', 'default_library=both'],
)

fs = import('fs')

toolkit = subproject('cuda-toolkit', default_options: 'cuda-archs=' + ','.join(get_option('cuda-archs')))
cudart_dep = toolkit.get_variable('cudart')
cufft_dep = toolkit.get_variable('cufft')
nvrtc_dep = toolkit.get_variable('nvrtc')
cuda = toolkit.get_variable('cuda')
cuda_lib_dir = toolkit.get_variable('lib_dir')
# For device code that includes Sluice: cuda.process('x.cu', extra_args: sluice_cuda_args)
sluice_cuda_args = ['-I' + meson.current_source_dir() / 'include']

fmt_dep = dependency('fmt', version: '>=9.1', default_options: ['werror=false'])
if fmt_dep.version().version_compare('>=12')
  # Keeps fmt::format in <fmt/core.h>, which is much the lighter header in earlier versions.
  add_project_arguments('-DFMT_DEPRECATED_HEAVY_CORE', language: 'cpp')
endif
json_dep = dependency('nlohmann_json', version: '>=3.9', include_type: 'system', default_options: ['werror=false'])
threads_dep = dependency('threads')

with_fft = get_option('fft').require(cufft_dep.found(), error_message: 'the toolkit has no cuFFT').allowed()
jit_option = get_option('jit').require(nvrtc_dep.found(), error_message: 'the toolkit has no NVRTC')
nettle_dep = dependency('nettle', required: jit_option)
with_jit = nettle_dep.found()

# Only programs need CLI11. A project that wants the libraries alone builds without it.
tools_option = get_option('tools').require(with_jit, error_message: 'the program sluice needs the kernel cache')
examples_option = get_option('examples').disable_auto_if(meson.is_subproject())
cli11_dep = dependency(
  'CLI11',
  version: '>=2.1',
  include_type: 'system',
  required: tools_option.enabled() or examples_option.enabled(),
)
with_tools = tools_option.allowed() and cli11_dep.found()
with_examples = examples_option.allowed() and cli11_dep.found()

tests_option = get_option('tests').disable_auto_if(meson.is_subproject())
dev_libs = meson.current_source_dir() / '.deps/libs'
if tests_option.allowed() and fs.exists(dev_libs / 'lib/libCatch2.a')
  # ./dev put it there because the system has none; plain Meson can use it too.
  catch2_dep = declare_dependency(
    compile_args: '-isystem' + dev_libs / 'include',
    version: '3.5.4',
    link_args: [dev_libs / 'lib/libCatch2Main.a', dev_libs / 'lib/libCatch2.a'],
  )
  meson.override_dependency('catch2-with-main', catch2_dep)
else
  catch2_dep = dependency(
    'catch2-with-main',
    version: '>=3',
    include_type: 'system',
    required: tests_option,
    allow_fallback: true,
    default_options: ['default_library=static', 'tests=false', 'werror=false'],
  )
endif
with_tests = catch2_dep.found()

with_simulator = false
if fs.exists('subprojects/sluice-sim/meson.build')
  simulator = subproject(
    'sluice-sim',
    required: get_option('simulator'),
    default_options: ['tests=' + (with_tests ? 'enabled' : 'disabled')],
  )
  with_simulator = simulator.found()
endif
if with_simulator
  sluice_sim = simulator.get_variable('sluice_sim')
  sluice_sim_preload = simulator.get_variable('sluice_sim_preload')
  sluice_sim_dep = simulator.get_variable('sluice_sim_dep')
endif

# Small files that share their headers build in a third of the time as a few large units.
in_large_units = ['unity=on', 'unity_size=15']

# How every Sluice library is built: library('x', sources, kwargs: library_settings). Until 1.0 a minor
# release may change the ABI, so the soname carries both numbers.
version_parts = meson.project_version().split('.')
library_settings = {
  'version': meson.project_version(),
  'soversion': '@0@.@1@'.format(version_parts[0], version_parts[1]),
  'override_options': in_large_units,
  'gnu_symbol_visibility': 'inlineshidden',
  # Never unloaded: threads, exit handlers and buffers may outlive a plug-in that uses Sluice.
  'link_args': ['-Wl,--version-script=' + meson.current_source_dir() / 'packaging/exports.map', '-Wl,-z,nodelete'],
  'link_depends': files('packaging/exports.map'),
  'install': true,
  'install_rpath': '$ORIGIN:' + cuda_lib_dir,
}

# How every installed program is built, likewise. It still finds its libraries after the prefix is moved.
relative = [find_program('realpath'), '--canonicalize-missing', '--no-symlinks', '--relative-to']
prefix = get_option('prefix')
libdir = prefix / get_option('libdir')
libdir_from_bindir = run_command(relative, prefix / get_option('bindir'), libdir, check: true).stdout().strip()
prefix_from_libdir = run_command(relative, libdir, prefix, check: true).stdout().strip()
program_settings = {'install': true, 'install_rpath': '$ORIGIN/@0@:@1@'.format(libdir_from_bindir, cuda_lib_dir)}

# Any folder may add to these; test/meson.build explains them.
catch2_tests = []
device_tests = []

foreach folder, wanted : {
  'lib': true,
  'lib/fft': with_fft,
  'lib/jit': with_jit,
  'kernels': true,
  'tools': with_tools,
  'packaging': true,
  'examples': with_examples,
  'test': with_tests,
}
  if wanted and fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

summary(
  {
    'FFT plan pool': with_fft,
    'Kernel cache': with_jit,
    'Program sluice': with_tools,
    'Simulator': with_simulator,
    'Examples': with_examples,
    'Tests': with_tests,
  },
  bool_yn: true,
  section: 'Parts',
)
