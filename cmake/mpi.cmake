# Finds the MPI, and sets CARPOOL_MPI_NAME to its name and version.
# MPI_CXX_COMPILER may be given too, but Carpool uses the C interface alone.
set(accepted "${MPI_CXX_COMPILER}")
find_package(MPI 3.1 REQUIRED COMPONENTS C)

# libcarpool.so needs the header, and must not link to the library.
add_library(mpi_header INTERFACE)
target_include_directories(mpi_header SYSTEM INTERFACE ${MPI_C_INCLUDE_DIRS})
target_compile_definitions(mpi_header INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

add_library(mpi_library INTERFACE)
target_link_libraries(mpi_library INTERFACE mpi_header ${MPI_C_LIBRARIES})

# The preprocessor says which mpi.h this is, also under a compiler that brings its own.
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE include_flags)
execute_process(COMMAND ${CMAKE_C_COMPILER} ${include_flags} -E -dM -include mpi.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
if(macros MATCHES "define OMPI_MAJOR_VERSION ")
  set(numbers)
  foreach(part MAJOR MINOR RELEASE)
    string(REGEX MATCH "define OMPI_${part}_VERSION ([0-9]+)" line "${macros}")
    list(APPEND numbers ${CMAKE_MATCH_1})
  endforeach()
  list(JOIN numbers . version)
  set(CARPOOL_MPI_NAME "Open MPI ${version}")
elseif(macros MATCHES "define MPICH_VERSION \"([^\"]+)\"")
  set(CARPOOL_MPI_NAME "MPICH ${CMAKE_MATCH_1}")
else()
  message(FATAL_ERROR "Carpool needs Open MPI, MPICH or a relative of one; ${MPI_C_COMPILER} is neither.")
endif()
set(CARPOOL_MPI_NAME ${CARPOOL_MPI_NAME} CACHE INTERNAL "")

# For the tests. FindMPI would take the first launcher on the path, which may be another MPI's.
find_program(mpicc NAMES ${MPI_C_COMPILER} NO_CACHE)
string(REGEX REPLACE "mpicc([^/]*)$" "mpiexec\\1" mpiexec "${mpicc}")
if(mpiexec STREQUAL mpicc OR NOT EXISTS "${mpiexec}")
  set(mpiexec ${MPIEXEC_EXECUTABLE})
endif()
set(CARPOOL_MPICC ${mpicc} CACHE INTERNAL "")
set(CARPOOL_MPIEXEC ${mpiexec} CACHE FILEPATH "The launcher that the tests use")
message(STATUS "Building Carpool for ${CARPOOL_MPI_NAME}")
