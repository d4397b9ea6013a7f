# Once the whole project has been read, refuses any target that links both Sluice and the static CUDA runtime.

include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.19)
  return()
endif()
cmake_policy(VERSION 3.19)

# Sets `result` to everything that `target` links, directly or through other targets.
function(_sluice_linked_by target result)
  set(linked)
  get_property(pending TARGET ${target} PROPERTY LINK_LIBRARIES)
  while(NOT "${pending}" STREQUAL "")
    list(POP_FRONT pending item)
    string(REGEX REPLACE "^\\$<(LINK_ONLY|BUILD_INTERFACE):(.*)>$" "\\2" item "${item}")
    if(item IN_LIST linked)
      continue()
    endif()
    list(APPEND linked "${item}")
    if(TARGET "${item}")
      get_property(more TARGET "${item}" PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND pending ${more})
    endif()
  endwhile()
  set(${result} "${linked}" PARENT_SCOPE)
endfunction()

function(_sluice_refuse_static_runtime folder)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    _sluice_linked_by(${target} linked)
    if(linked MATCHES "(^|;)sluice::" AND linked MATCHES "(^|;)(CUDA::|-l|[^;<]*/lib)?cudart_static(\\.a)?(;|$)")
      message(SEND_ERROR
        "The target ${target} links both Sluice and the static CUDA runtime (cudart_static), whose launch "
        "errors Sluice cannot see. Link CUDA::cudart instead.")
    endif()
  endforeach()
  get_property(folders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    _sluice_refuse_static_runtime("${inner}")
  endforeach()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _sluice_refuse_static_runtime "${CMAKE_SOURCE_DIR}")
