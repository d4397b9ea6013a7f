mpirun = find_program('mpirun.openmpi', 'mpirun', required: false)
if not (is_variable('matched_filter_mpi') and mpirun.found() and with_simulator)
  subdir_done()
endif

test(
  'mpi',
  find_program('mpi_test.sh'),
  args: [mpirun.full_path(), sluice_sim, matched_filter, matched_filter_mpi],
  depends: sluice_sim_preload,
  env: {'ASAN_OPTIONS': 'detect_leaks=0'},  # Open MPI never frees what MPI_Init allocates.
  suite: 'mpi',
  timeout: 600,
)
