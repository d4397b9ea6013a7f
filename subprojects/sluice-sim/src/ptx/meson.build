ptx_sources = files(
  'access_log.cpp',
  'addressing.cpp',
  'arithmetic.cpp',
  'async_copies.cpp',
  'atomics.cpp',
  'bit_operations.cpp',
  'block.cpp',
  'builtins.cpp',
  'calls.cpp',
  'collectives.cpp',
  'comparisons.cpp',
  'control.cpp',
  'conversions.cpp',
  'decoder.cpp',
  'emitter.cpp',
  'float_operations.cpp',
  'grid.cpp',
  'half.cpp',
  'image.cpp',
  'integer_operations.cpp',
  'lexer.cpp',
  'linker.cpp',
  'operations.cpp',
  'packed_operations.cpp',
  'program.cpp',
  'special_registers.cpp',
  'syntax.cpp',
  'transfers.cpp',
  'warp.cpp',
)
ptx_needs = [fmt_dep, dependency('libzstd')]

# Always optimised: unoptimised, the loops over lanes make every test that runs a kernel crawl.
# Contraction stays off because each PTX instruction rounds by itself.
ptx_lib = static_library(
  'sluice-sim-ptx',
  ptx_sources,
  cpp_args: ['-O3', '-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math'],
  dependencies: ptx_needs,
  gnu_symbol_visibility: 'hidden',
  override_options: simulator_options,
  pic: true,
)
ptx_dep = declare_dependency(link_with: ptx_lib, include_directories: '..', dependencies: ptx_needs)
