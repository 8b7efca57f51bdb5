# What is installed beside the programs, and the Debian package.

# Names the module and the package, since each MPI has its own build.
if(NOT CARPOOL_WITH_MPI)
  set(flavour tool)
  set(built_for "no MPI: it reads profiles and benchmark output")
elseif(CARPOOL_MPI_NAME MATCHES "^Open MPI")
  set(flavour openmpi)
  set(built_for ${CARPOOL_MPI_NAME})
  set(launcher_package openmpi-bin)
else()
  set(flavour mpich)
  set(built_for ${CARPOOL_MPI_NAME})
  set(launcher_package mpich)
endif()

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
        RENAME ${PROJECT_VERSION}-${flavour})
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/carpool)
install(DIRECTORY docs machines DESTINATION share/doc/carpool)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_NAME carpool-${flavour})
set(CPACK_PACKAGE_CONTACT Unknown CACHE STRING "The maintainer that the Debian package names")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "faster exchanges for MPI programs, and why they are slow")
set(CPACK_PACKAGE_DESCRIPTION
    "Carpool speeds up the all-to-all calls and small collectives of an MPI\nprogram that nobody rebuilt, and names \
the cause of what is still slow.\nThis build is for ${built_for}.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/open_package.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Debian has the launcher apart from the library. An MPI from elsewhere brings its own.
if(CARPOOL_MPICC MATCHES "^(/usr)?/bin/")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS ${launcher_package})
endif()
# Every flavour owns /usr/bin/carpool, so one takes the place of another.
foreach(field PROVIDES CONFLICTS REPLACES)
  set(CPACK_DEBIAN_PACKAGE_${field} carpool)
endforeach()
include(CPack)
