# Uses Sluice as other projects will: installed and then moved, as a subproject, and from a tarball.

both_libraries = get_option('default_library') == 'both'
part_names = []
installed = []
foreach part, about : parts
  part_names += about['name']
  built = get_variable(about['name'].underscorify() + '_lib')
  installed += both_libraries ? [built, built.get_static_lib()] : [built]
endforeach
installed += with_simulator ? [sluice_sim, sluice_sim_preload] : []
installed += is_variable('sluice_tool') ? [sluice_tool] : []

consumer_env = {
  'SOURCE': meson.project_source_root(),
  'BUILD': meson.global_build_root(),
  'PREFIX': get_option('prefix'),
  'LIBDIR': get_option('libdir'),
  'PARTS': ' '.join(part_names),
  'SOVERSION': library_settings['soversion'],
  'NVCC': toolkit.get_variable('nvcc').full_path(),
  'TEST_ON': test_on,
}

# Each is a test's name, and its script with the arguments.
quick = {'layering': ['layering.sh']}
slow = {}
# A sanitized library needs its runtime, which the package files do not name.
if get_option('b_sanitize') == 'none' and both_libraries and not meson.is_subproject()
  quick += {'libraries': ['libraries.sh'], 'headers-together': ['headers.sh', 'together']}
  slow += {'headers-alone': ['headers.sh', 'alone']}
  quick += with_simulator ? {'starter': ['starter.sh'], 'tutorial': ['../docs/follow_tutorial.sh']} : {}
  if with_simulator and part_names.length() == 3
    quick += {'pkg-config': ['pkg_config.sh'], 'cmake': ['cmake.sh']}
    slow += {'subproject': ['subproject.sh'], 'dist': ['dist.sh']}
  endif
endif

foreach name, words : quick + slow
  test(
    name,
    find_program(words[0]),
    args: words.get(1, []),
    env: consumer_env,
    depends: installed,
    suite: name in slow ? 'slow' : 'consumer',
    priority: 1,
    timeout: 1800,
  )
endforeach
