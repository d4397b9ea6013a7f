catch2_tests += {
  'program': 'core',
  'sources': files('future_test.cpp'),
  'dependencies': [support_dep],
}

# These count the process's threads, and keep it from starting more, so they have a program to themselves.
catch2_tests += {
  'program': 'executors',
  'sources': files('inline_executor_test.cpp', 'thread_pool_test.cpp'),
  'dependencies': [support_dep],
}
