project(
  'sluice-sim',
  'cpp',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=3'],
)

fs = import('fs')
cpp = meson.get_compiler('cpp')
toolkit = subproject('cuda-toolkit')
cuda = toolkit.get_variable('cuda')
cudart_dep = toolkit.get_variable('cudart')
cufft_dep = toolkit.get_variable('cufft')
cuda_headers_dep = toolkit.get_variable('headers')
threads_dep = dependency('threads')
fftw_dep = dependency('fftw3')

# The simulator brings its own copies of fmt and the C++ library, so that it never calls an operator new that
# the program has replaced in order to count or fail its own allocations.
fmt_dep = declare_dependency(
  # From fmt 12.2 on, <fmt/core.h> has fmt::format only with the second.
  compile_args: ['-DFMT_HEADER_ONLY', '-DFMT_DEPRECATED_HEAVY_CORE'],
  dependencies: dependency('fmt', version: '>=9').partial_dependency(compile_args: true, includes: true),
)
private_runtime = cpp.get_supported_link_arguments('-static-libstdc++')

# It stands in for a driver: fast in every kind of build, and outside the program's sanitizers.
simulator_options = ['b_sanitize=none', 'b_coverage=false', 'optimization=2', 'unity=on', 'unity_size=10']
simulator_args = ['-O2', '-fno-semantic-interposition']

subdir('src')

relative_path = [find_program('realpath'), '--canonicalize-missing', '--no-symlinks']
libdir = get_option('prefix') / get_option('libdir')
from_bindir = run_command(relative_path, '--relative-to', get_option('prefix') / get_option('bindir'), libdir, check: true)
sluice_sim = executable(
  'sluice-sim',
  'src/launcher.cpp',
  cpp_args: [
    '-DSLUICE_SIM_VERSION="@0@"'.format(meson.project_version()),
    '-DSLUICE_SIM_LIBRARY_FOLDER="@0@"'.format(from_bindir.stdout().strip()),
  ],
  dependencies: [fmt_dep, dependency('CLI11', version: '>=2.1', include_type: 'system')],
  link_with: options_library,
  # Optimising CLI11 takes far longer than it could ever save.
  override_options: ['b_sanitize=none', 'optimization=0'],
  install: true,
)

sluice_sim_dep = declare_dependency(
  include_directories: 'include',
  dependencies: [cuda_headers_dep, dependency('dl')],
)
meson.override_dependency('sluice-sim', sluice_sim_dep)
meson.override_find_program('sluice-sim', sluice_sim)

install_subdir('include/sluice_sim', install_dir: get_option('includedir'))
configure_file(
  input: 'sluice-sim.pc.in',
  output: 'sluice-sim.pc',
  configuration: {
    'version': meson.project_version(),
    'up': run_command(relative_path, '--relative-to', libdir / 'pkgconfig', get_option('prefix'), check: true).stdout().strip(),
    'includedir': get_option('includedir'),
    'bindir': get_option('bindir'),
    'cuda_includedir': toolkit.get_variable('include_dir'),
  },
  install_dir: get_option('libdir') / 'pkgconfig',
)

catch2_dep = dependency('catch2-with-main', version: '>=3', include_type: 'system', required: get_option('tests'))
if catch2_dep.found()
  # Optimising a test takes longer than running it does.
  catch2_dep = declare_dependency(dependencies: catch2_dep, compile_args: get_option('optimization') == '2' ? '-O0' : [])
  foreach folder : ['test', 'test/ptx']
    if fs.exists(folder / 'meson.build')
      subdir(folder)
    endif
  endforeach
endif
