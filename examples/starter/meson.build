project('starter', 'cpp', 'cuda', default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2'])

# PTX runs on any card from Turing on, and under sluice-sim. Add a -gencode for your own card to skip the
# driver's compile at start-up.
add_project_arguments('-std=c++20', '-gencode=arch=compute_75,code=compute_75', language: 'cuda')

sluice = dependency('sluice', version: '>=0.1')
producers = declare_dependency(
  link_with: static_library('producers', 'scale.cu', dependencies: sluice),
  dependencies: sluice,
)

executable('starter', 'main.cpp', dependencies: producers)

# The simulator needs no GPU. It also fails a test that has a race between streams or reads freed memory.
simulator = find_program('sluice-sim')
scale_test = executable('scale_test', 'scale_test.cpp', dependencies: producers)
foreach schedule : ['eager', 'lazy', 'random']
  test('scale-' + schedule, simulator, args: ['--schedule', schedule, '--', scale_test])
endforeach
