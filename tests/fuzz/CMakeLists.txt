# Each NAME.c is a libFuzzer target. It starts from the files of NAME/, if there are any.
if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "AMSA_FUZZ needs Clang: set CC=clang in a new build folder")
endif()
set(AMSA_FUZZ_SECONDS 30 CACHE STRING "How long the test of each fuzzer runs")

target_compile_options(amsa_core PRIVATE -fsanitize=fuzzer-no-link)
target_compile_options(amsa_driver PRIVATE -fsanitize=fuzzer-no-link)
add_custom_target(amsa_fuzzers)

file(GLOB fuzzers CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS fuzzers)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE amsa_driver -fsanitize=fuzzer)
  add_dependencies(amsa_fuzzers fuzz_${name})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(GLOB seeds LIST_DIRECTORIES true ${name})
  add_test(NAME fuzz.${name}
           COMMAND fuzz_${name} -max_total_time=${AMSA_FUZZ_SECONDS} -timeout=10 ${name} ${seeds})
  set_tests_properties(fuzz.${name} PROPERTIES ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1)
endforeach()
