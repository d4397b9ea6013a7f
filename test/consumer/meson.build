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
packaging = {}
slow = {}
# A sanitized library needs its runtime, which the package files do not name.
if get_option('b_sanitize') == 'none' and both_libraries and not meson.is_subproject()
  quick += {'libraries': ['libraries.sh']}
  packaging += {'headers-together': ['headers.sh', 'together']}
  slow += {'headers-alone': ['headers.sh', 'alone']}
  quick += with_simulator ? {'tutorial': ['../docs/follow_tutorial.sh']} : {}
  packaging += with_simulator ? {'starter': ['starter.sh']} : {}
  if with_simulator and part_names.length() == 3
    packaging += {'pkg-config': ['pkg_config.sh'], 'cmake': ['cmake.sh']}
    slow += {'subproject': ['subproject.sh'], 'dist': ['dist.sh']}
  endif
endif

foreach suite, tests : {'consumer': quick, 'packaging': packaging, 'slow': slow}
  foreach name, words : tests
    test(
      name,
      find_program(words[0]),
      args: words.get(1, []),
      env: consumer_env,
      depends: installed,
      suite: suite,
      priority: 1,
      timeout: 1800,
    )
  endforeach
endforeach
