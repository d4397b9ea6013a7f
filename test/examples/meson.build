if is_variable('matched_filter')
  subdir('matched_filter')
endif
