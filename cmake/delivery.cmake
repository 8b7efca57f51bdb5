# What is installed beside the programs, and the Debian package.

# The tool fills in its commands and settings. A sanitized or cross-compiled one may not run here.
if(NOT CARPOOL_SANITIZE AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  configure_file(packaging/carpool.1.in carpool.1.in @ONLY)
  add_custom_command(OUTPUT carpool.1 COMMAND carpool --manual-page carpool.1.in > carpool.1
                     DEPENDS carpool ${PROJECT_BINARY_DIR}/carpool.1.in)
  add_custom_target(manual_page ALL DEPENDS carpool.1)
  install(FILES ${PROJECT_BINARY_DIR}/carpool.1 DESTINATION share/man/man1)
endif()

configure_file(packaging/modulefile.in modulefile @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/modulefile DESTINATION share/carpool/modulefiles/carpool
        RENAME ${PROJECT_VERSION})
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/carpool)
install(DIRECTORY docs machines DESTINATION share/doc/carpool)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_NAME carpool)
set(CPACK_PACKAGE_CONTACT Unknown CACHE STRING "The maintainer that the Debian package names")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "faster exchanges for MPI programs, and why they are slow")
set(CPACK_PACKAGE_DESCRIPTION
    "Carpool speeds up the collective calls of an MPI program that nobody\nrebuilt, and names the cause of what is \
still slow. It runs on the\nMPI that the program has.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/open_package.cmake)
set(CPACK_DEBIAN_FILE_NAME carpool-${PROJECT_VERSION}.deb)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin | mpich")
# Packages of these names own /usr/bin/carpool too.
foreach(field CONFLICTS REPLACES)
  set(CPACK_DEBIAN_PACKAGE_${field} "carpool-openmpi, carpool-mpich, carpool-tool")
endforeach()
include(CPack)
