# The example uses MPI's C interface, so Open MPI's and MPICH's old C++ bindings are left out.
mpi_dep = dependency('ompi-c', 'mpich', 'mpi-c', required: false, include_type: 'system')
if not mpi_dep.found()
  mpi_dep = dependency('mpi', language: 'cpp', required: false, include_type: 'system')
endif
summary('MPI example', mpi_dep.found(), bool_yn: true, section: 'Parts')
if not mpi_dep.found()
  subdir_done()
endif

matched_filter_mpi = executable(
  'matched_filter_mpi',
  files('main.cpp', 'dispatcher.cpp', 'link.cpp', 'worker.cpp'),
  link_with: matched_filter_options,
  cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
  dependencies: [matched_filter_dep, mpi_dep],
  override_options: in_large_units,
)
