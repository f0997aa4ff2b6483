cmake_minimum_required(VERSION 3.20)

file(STRINGS include/amsa/base.h version_line REGEX "define AMSA_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(amsa VERSION ${version} LANGUAGES C
        DESCRIPTION "Equilibria of mean-field and multi-agent games")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "amsa needs Linux, not ${CMAKE_SYSTEM_NAME}; on Windows, use WSL 2")
endif()

option(AMSA_WERROR "Treat warnings as errors" OFF)
option(AMSA_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# pip builds elsewhere, but may use what run/quickstart took from conda-forge.
if(SKBUILD AND EXISTS ${PROJECT_SOURCE_DIR}/build/conda)
  list(APPEND CMAKE_PREFIX_PATH ${PROJECT_SOURCE_DIR}/build/conda)
  set(ENV{OMPI_CC} ${CMAKE_C_COMPILER})
endif()

find_package(MPI REQUIRED COMPONENTS C)
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C HL)
find_package(ICU 60 REQUIRED COMPONENTS uc i18n)
find_package(ZLIB REQUIRED)
find_path(YAML_INCLUDE_DIR yaml.h REQUIRED)
find_library(YAML_LIBRARY yaml REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(MATIO_INCLUDE_DIR matio.h REQUIRED)
find_library(MATIO_LIBRARY matio REQUIRED)

# Fused multiply-adds would make the bits depend on the processor. The other two flags change no
# value; they let loops with comparisons and square roots vectorise.
add_compile_options(-ffp-contract=off -fno-trapping-math -fno-math-errno
                    -Wall -Wextra -Wshadow -Wstrict-prototypes $<$<BOOL:${AMSA_WERROR}>:-Werror>)
add_compile_definitions(_DEFAULT_SOURCE _XOPEN_SOURCE=700)
if(AMSA_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

function(amsa_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Each file of games/ is a built-in game of that name, and sees the public headers alone.
file(GLOB game_sources CONFIGURE_DEPENDS games/*.c)
foreach(source IN LISTS game_sources)
  get_filename_component(game ${source} NAME_WE)
  string(APPEND game_declarations "extern const amsa_game amsa_game_${game};\n")
  string(APPEND game_addresses "&amsa_game_${game}, ")
endforeach()
file(CONFIGURE OUTPUT game_list.c @ONLY CONTENT "#include <amsa/game.h>
@game_declarations@const amsa_game *const amsa_built_in_games[] = {@game_addresses@NULL};\n")
add_library(amsa_games OBJECT ${game_sources} ${PROJECT_BINARY_DIR}/game_list.c)
target_include_directories(amsa_games PRIVATE include)
target_compile_definitions(amsa_games PRIVATE AMSA_BUILT_IN)

# The numerical core needs MPI, and ICU for base/text.c.
amsa_sources(core_sources base parallel linalg model dp samplers empirical sa solver systems simulate)
add_library(amsa_core STATIC ${core_sources} $<TARGET_OBJECTS:amsa_games>)
target_include_directories(amsa_core PUBLIC include src)
target_link_libraries(amsa_core PUBLIC MPI::MPI_C ICU::i18n ICU::uc m)

amsa_sources(driver_sources config storage results loaders run sweep)
add_library(amsa_driver STATIC ${driver_sources})
target_include_directories(amsa_driver SYSTEM PUBLIC ${HDF5_INCLUDE_DIRS} ${YAML_INCLUDE_DIR}
                                                     ${ZIP_INCLUDE_DIR} ${MATIO_INCLUDE_DIR})
target_compile_definitions(amsa_driver PUBLIC ${HDF5_DEFINITIONS})
target_link_libraries(amsa_driver PUBLIC amsa_core ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES}
                                         ${YAML_LIBRARY} ${ZIP_LIBRARY} ${MATIO_LIBRARY}
                                         ZLIB::ZLIB ${CMAKE_DL_LIBS})

add_library(amsa_library SHARED $<TARGET_OBJECTS:amsa_games> $<TARGET_OBJECTS:amsa_core>
                                $<TARGET_OBJECTS:amsa_driver>)
add_library(amsa::amsa ALIAS amsa_library)
# SOVERSION goes up when a struct that programs allocate, such as amsa_error, changes.
set_target_properties(amsa_library PROPERTIES OUTPUT_NAME amsa EXPORT_NAME amsa SOVERSION 1)
# The library's calls of its own public functions, such as amsa_exp, stay direct.
target_link_options(amsa_library PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/package/exports.map)
target_link_libraries(amsa_library PRIVATE amsa_driver INTERFACE $<BUILD_INTERFACE:MPI::MPI_C>)
target_include_directories(amsa_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Without these, <mpi.h> in C++ needs a library of bindings that MPI itself has dropped.
target_compile_definitions(amsa_library INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_compile_options(amsa_library INTERFACE $<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off>)

# The program links as a user's does. A plugin finds the library loaded, and need not link to it.
amsa_sources(cli_sources cli)
add_executable(amsa_program ${cli_sources})
set_target_properties(amsa_program PROPERTIES OUTPUT_NAME amsa)
target_link_libraries(amsa_program PRIVATE amsa::amsa m)

# What the Python package loads. It starts MPI and describes progress as the program does.
amsa_sources(python_sources python)
add_library(amsa_python MODULE ${python_sources} src/cli/launch.c src/cli/arguments.c
                               src/cli/display.c)
target_include_directories(amsa_python PRIVATE src)
target_link_libraries(amsa_python PRIVATE amsa::amsa m)
add_dependencies(amsa_program amsa_python)

include(src/package/install.cmake)

# A benchmark for real clusters. That it links shows that the core needs no HDF5.
add_executable(weak_scaling run/benchmarks/weak_scaling.c)
target_link_libraries(weak_scaling PRIVATE amsa_core)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
