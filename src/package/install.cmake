# What `cmake --install` and CPack deliver. Every path is relative, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/amsa)

# MPI, HDF5, ICU and libyaml from modules or conda are then found without LD_LIBRARY_PATH.
set_target_properties(amsa_library amsa_program amsa_python PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(amsa_python PROPERTIES INSTALL_RPATH "$ORIGIN")
file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(amsa_program PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries_from_programs}")
# CMake leaves out folders within the build tree, where run/setup.sh puts conda-forge's packages.
if(EXISTS ${PROJECT_BINARY_DIR}/conda/lib)
  set_property(TARGET amsa_library amsa_program amsa_python APPEND
               PROPERTY INSTALL_RPATH ${PROJECT_BINARY_DIR}/conda/lib)
endif()

install(TARGETS amsa_program)
install(TARGETS amsa_python DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS amsa_library EXPORT amsa INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/amsa TYPE INCLUDE)
install(DIRECTORY data/ DESTINATION ${CMAKE_INSTALL_DATADIR}/amsa)
install(DIRECTORY docs TYPE DOC OPTIONAL)
install(FILES README.md LICENSE TYPE DOC OPTIONAL)

# Under pip, `ranks=` must find the mpirun of this MPI, whatever is on the PATH then.
if(SKBUILD)
  file(WRITE ${PROJECT_BINARY_DIR}/mpirun ${MPIEXEC_EXECUTABLE})
  install(FILES ${PROJECT_BINARY_DIR}/mpirun DESTINATION ${CMAKE_INSTALL_DATADIR}/amsa)
endif()

install(EXPORT amsa NAMESPACE amsa:: FILE amsa-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(amsa-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES src/package/amsa-config.cmake ${PROJECT_BINARY_DIR}/amsa-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_cflags)
list(JOIN mpi_cflags " " mpi_cflags)
list(JOIN MPI_C_LIBRARIES " " mpi_libs)
configure_file(src/package/amsa.pc.in amsa.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/amsa.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME amsa-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
