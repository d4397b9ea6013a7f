project('fmt', 'cpp', version: '12.0.0', license: 'MIT', default_options: ['cpp_std=c++20'])

# Static and hidden, so that it never meets the fmt of a program that links Sluice.
headers = include_directories('include', is_system: true)
fmt = static_library('fmt', 'src/format.cc', include_directories: headers, gnu_symbol_visibility: 'hidden', pic: true)
fmt_dep = declare_dependency(include_directories: headers, link_with: fmt)
