# find_package(amsa) gives the library amsa::amsa, with the MPI of the project's own language.
include(CMakeFindDependencyMacro)
if(CMAKE_C_COMPILER_LOADED)
  set(_amsa_language C)
else()
  set(_amsa_language CXX)
endif()
find_dependency(MPI COMPONENTS ${_amsa_language})

if(NOT TARGET amsa::amsa)
  include(${CMAKE_CURRENT_LIST_DIR}/amsa-targets.cmake)
  target_link_libraries(amsa::amsa INTERFACE MPI::MPI_${_amsa_language})
endif()
unset(_amsa_language)
