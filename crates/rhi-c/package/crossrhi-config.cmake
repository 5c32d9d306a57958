# Gives the targets crossrhi::crossrhi, which is the shared library, and crossrhi::static.
if(TARGET crossrhi::crossrhi)
  return()
endif()
get_filename_component(_crossrhi_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(crossrhi::crossrhi SHARED IMPORTED)
set_target_properties(crossrhi::crossrhi PROPERTIES
  IMPORTED_LOCATION "${_crossrhi_prefix}/lib/@SONAME@"
  IMPORTED_SONAME "@SONAME@"
  INTERFACE_INCLUDE_DIRECTORIES "${_crossrhi_prefix}/include")

add_library(crossrhi::static STATIC IMPORTED)
set_target_properties(crossrhi::static PROPERTIES
  IMPORTED_LOCATION "${_crossrhi_prefix}/lib/libcrossrhi.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_crossrhi_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m;rt")
unset(_crossrhi_prefix)
