# Installs the headers, and the files by which pkg-config and CMake find the libraries. They are written
# from templates because what Meson generates names -lcudart without its folder and has flags that nvcc
# refuses. Each finds the prefix from its own place, so an installed tree can be moved.

with_device_headers = declare_dependency(dependencies: sluice_dep, include_directories: '../kernels/include')

# `links` are the libraries that a user must always link, and `private` those needed by the static one.
parts = {'sluice': {'name': 'sluice', 'dep': with_device_headers, 'links': ['cudart'], 'private': ['fmt']}}
left_out = []
if is_variable('sluice_fft_dep')
  parts += {'fft': {'name': 'sluice-fft', 'dep': sluice_fft_dep, 'links': ['cufft'], 'private': [],
                    'description': 'The cuFFT plan pool of Sluice'}}
else
  left_out += 'fft'
endif
if is_variable('sluice_jit_dep')
  parts += {'jit': {'name': 'sluice-jit', 'dep': sluice_jit_dep, 'links': [], 'private': ['nvrtc', 'nettle'],
                    'description': 'The NVRTC kernel cache of Sluice'}}
else
  left_out += 'jit'
endif

left_out_files = []
foreach part : left_out
  left_out_files += part + '.hpp'
endforeach
install_subdir(
  '../include/sluice',
  install_dir: get_option('includedir'),
  exclude_directories: left_out,
  exclude_files: left_out_files,
)
install_data('../LICENSE', install_dir: get_option('datadir') / 'doc/sluice')

folders = {'cudart': cuda_lib_dir, 'cufft': cuda_lib_dir, 'nvrtc': cuda_lib_dir}
foreach name, dep : {'fmt': fmt_dep, 'nettle': nettle_dep}
  # A library built from its wrap is already inside ours.
  if dep.found() and dep.type_name() != 'internal'
    folders += {name: dep.get_variable(pkgconfig: 'libdir', default_value: '/usr/lib')}
  endif
endforeach

static_only = get_option('default_library') == 'static'
cuda_include_dir = toolkit.get_variable('include_dir')
common = {
  'version': meson.project_version(),
  'soversion': library_settings['soversion'],
  'prefix_from_libdir': prefix_from_libdir,
  'prefix_from_pc_dir': '..' / prefix_from_libdir,
  'cuda_includedir': cuda_include_dir,
  'cuda_libdir': cuda_lib_dir,
  'cuda_cflags': cuda_include_dir == '/usr/include' ? '' : '-isystem ${cuda_includedir}',
}
foreach folder : ['bindir', 'includedir', 'libdir']
  common += {folder: '${prefix}' / get_option(folder), 'cmake_' + folder: get_option(folder)}
endforeach

imports = []
hints = []
foreach part, about : parts
  meson.override_dependency(about['name'], about['dep'])

  flags = {'public_libs': [], 'private_libs': []}
  cmake_links = []
  foreach name : about['links'] + about['private']
    if name in folders
      public = static_only or name in about['links']
      key = public ? 'public_libs' : 'private_libs'
      # The toolkit's folder and cudart are in the template of sluice.pc.
      words = folders[name] == cuda_lib_dir ? [] : ['-L' + folders[name]]
      flags += {key: flags[key] + words + (name == 'cudart' ? [] : ['-l' + name])}
      cmake_links += public ? [name] : []
      hint = '"@0@"'.format(folders[name])
      hints += hint in hints ? [] : [hint]
    endif
  endforeach
  imports += '_sluice_import(@0@)'.format(' '.join([part, about['name']] + cmake_links))

  configure_file(
    input: part == 'sluice' ? 'sluice.pc.in' : 'sluice-part.pc.in',
    output: about['name'] + '.pc',
    configuration: common + {
      'name': about['name'],
      'description': about.get('description', ''),
      'public_libs': ' '.join(flags['public_libs']),
      'private_libs': ' '.join(flags['private_libs']),
    },
    install_dir: get_option('libdir') / 'pkgconfig',
  )
endforeach

foreach file : ['sluiceConfig.cmake', 'sluiceConfigVersion.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    configuration: common + {
      'imports': '\n'.join(imports),
      'library_hints': ' '.join(hints),
      'library_type': static_only ? 'STATIC' : 'SHARED',
      'library_suffix': static_only ? '.a' : '.so.' + library_settings['soversion'],
    },
    install_dir: get_option('libdir') / 'cmake/sluice',
  )
endforeach
install_data('sluiceRuntimeCheck.cmake', install_dir: get_option('libdir') / 'cmake/sluice')
