# Tests are found by their file names; docs/contributing.md lists the kinds.
option(AMSA_FUZZ "Build the libFuzzer targets of tests/fuzz in place of the tests (needs Clang)" OFF)
if(AMSA_FUZZ)
  add_subdirectory(fuzz)
  return()
endif()

find_program(AMSA_PYTHON python3 HINTS ${PROJECT_BINARY_DIR}/venv/bin
             DOC "A Python with the packages of tests/requirements.txt")
find_library(CMOCKA_LIBRARY cmocka)
find_path(CMOCKA_INCLUDE_DIR cmocka.h)

set(environment
    AMSA_PROGRAM=$<TARGET_FILE:amsa_program> AMSA_PYTHON=${AMSA_PYTHON}
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_pml=ob1 OMPI_MCA_mpi_yield_when_idle=1 OPENBLAS_NUM_THREADS=1
    HWLOC_PLUGINS_PATH=/none HWLOC_COMPONENTS=-linuxio # looking for devices is half of a short run
    PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/pycache)
if(AMSA_SANITIZE)
  # A finding must not look like one of the program's own exit statuses.
  list(APPEND environment ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1
       LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp:print_suppressions=0
       UBSAN_OPTIONS=exitcode=99:print_stacktrace=1)
  add_library(amsa_leaks OBJECT leaks.c)
  target_link_libraries(amsa_leaks PRIVATE MPI::MPI_C)
  target_link_libraries(amsa_program PRIVATE amsa_leaks)
  link_libraries(amsa_leaks)
endif()

# Tests of the kind `long` run only under `ctest -C long`.
function(amsa_test kind name seconds)
  if(kind STREQUAL long)
    set(only CONFIGURATIONS long)
  endif()
  add_test(NAME ${kind}.${name} ${only} COMMAND ${ARGN})
  set_tests_properties(${kind}.${name} PROPERTIES LABELS ${kind} TIMEOUT ${seconds}
                       ENVIRONMENT "${environment}" SKIP_RETURN_CODE 5) # pytest's "none selected"
endfunction()

function(amsa_test_name result source)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${name})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
if(NOT CMOCKA_LIBRARY OR NOT CMOCKA_INCLUDE_DIR)
  message(STATUS "cmocka was not found, so the unit tests are left out; run/test installs it")
  set(unit_tests)
endif()
foreach(source IN LISTS unit_tests)
  amsa_test_name(name ${source})
  add_executable(test_${name} ${source})
  target_include_directories(test_${name} SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
  target_link_libraries(test_${name} PRIVATE amsa_driver ${CMOCKA_LIBRARY})
  set(launcher)
  if(name MATCHES "^mpi_")
    set(launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 ${MPIEXEC_PREFLAGS})
  endif()
  amsa_test(unit ${name} 200 ${launcher} $<TARGET_FILE:test_${name}>)
endforeach()

set(pytest ${AMSA_PYTHON} -m pytest -q)
file(GLOB end_to_end_tests CONFIGURE_DEPENDS e2e/test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${end_to_end_tests})
foreach(source IN LISTS end_to_end_tests)
  amsa_test_name(name ${source})
  amsa_test(e2e ${name} 600 ${pytest} ${source})
  file(STRINGS ${source} marks REGEX "mark\\.long")
  if(marks)
    amsa_test(long ${name} 3600 ${pytest} -m long ${source})
  endif()
endforeach()

# The slowest start first, so that no processor idles at the end.
set_tests_properties(e2e.tutorial e2e.verdict e2e.stopping e2e.same_bits PROPERTIES COST 40)

if(AMSA_SANITIZE)
  amsa_test(sanitize tour 600 ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/e2e/tour.py)
endif()

amsa_test(long fuzz 3600 ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run ${CMAKE_CURRENT_BINARY_DIR}/fuzzing)
amsa_test(long openmpi5 3600 ${CMAKE_CURRENT_SOURCE_DIR}/openmpi5 ${CMAKE_CURRENT_BINARY_DIR}/openmpi5)
set_tests_properties(long.fuzz long.openmpi5 PROPERTIES RUN_SERIAL ON)
