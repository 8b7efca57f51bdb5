set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the layout of an installed prefix, so that the tool finds its parts in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

configure_file(common/build.cpp.in common/build.cpp)

# fmt is compiled in, so that a preload brings no library with it.
add_library(carpool_common STATIC ${CMAKE_CURRENT_BINARY_DIR}/common/build.cpp)
target_folders(carpool_common common common/sys common/plan common/profile_format)
target_include_directories(carpool_common PUBLIC . ${CMAKE_CURRENT_BINARY_DIR})
# A preloaded library has its thread-local storage from the start, and needs no call to find it.
target_compile_options(carpool_common PUBLIC -ftls-model=initial-exec -fno-plt)
target_include_directories(carpool_common SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
# Before glibc 2.34, the timers and dlsym are in libraries of their own.
target_link_libraries(carpool_common PUBLIC fmt::fmt-header-only Threads::Threads rt ${CMAKE_DL_LIBS})

# The parts of the preloaded library that need no MPI, and so are the same for each.
add_library(carpool_engine STATIC)
target_folders(carpool_engine runtime/shm runtime/engine runtime/engine/progress runtime/engine/alltoall
               runtime/engine/hierarchical runtime/engine/reduce runtime/engine/select runtime/memory runtime/memory/gpu)
target_link_libraries(carpool_engine PUBLIC carpool_common PRIVATE nlohmann_json::nlohmann_json)

add_library(carpool_profiler STATIC)
target_folders(carpool_profiler runtime/profiler runtime/profiler/unwind runtime/profiler/stores)
target_link_libraries(carpool_profiler PUBLIC carpool_common)
# For the constants in dwarf.h. The library is not linked.
target_include_directories(carpool_profiler SYSTEM PRIVATE ${LIBDW_INCLUDE_DIRS})

# The readers of benchmark output look at every line of a long log, and so are fully optimised.
add_library(carpool_readers STATIC)
target_folders(carpool_readers tool/readers)
target_link_libraries(carpool_readers PUBLIC carpool_common nlohmann_json::nlohmann_json)
target_compile_options(carpool_readers PRIVATE $<$<CONFIG:Release>:-O2>)

file(GLOB machine_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/machines/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${machine_files})
foreach(path IN LISTS machine_files)
  cmake_path(GET path STEM name)
  file(READ ${path} text)
  string(APPEND built_in_machines "\n    {\"${name}\", R\"json(${text})json\"},")
endforeach()
configure_file(tool/model/built_in_machines.h.in tool/model/built_in_machines.h @ONLY)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tool/tune/candidates.json)
file(READ tool/tune/candidates.json built_in_candidates)
configure_file(tool/tune/built_in_candidates.h.in tool/tune/built_in_candidates.h @ONLY)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tool/render/page.css)
file(READ tool/render/page.css page_style)
configure_file(tool/render/page_style.h.in tool/render/page_style.h @ONLY)

# What reads a profile or benchmark output, and reports on it, and what tunes a command.
add_library(carpool_analysis STATIC)
target_folders(carpool_analysis tool/findings tool/profile tool/symbols tool/model tool/report tool/explain tool/tune
               tool/render)
target_link_libraries(carpool_analysis PUBLIC carpool_readers PkgConfig::LIBDW)

add_executable(carpool)
target_folders(carpool tool/cli)
target_link_libraries(carpool PRIVATE carpool_analysis CLI11::CLI11)
install(TARGETS carpool DESTINATION bin)

# Reports are as quick without the rest of the optimiser, and compile in half the time.
foreach(target carpool carpool_analysis)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

if(NOT CARPOOL_WITH_MPI)
  return()
endif()

add_library(carpool_library SHARED)
target_folders(carpool_library runtime/mpi/host runtime/mpi/datatypes runtime/mpi/state runtime/mpi/requests
               runtime/mpi/profile runtime/mpi/entry)
set(export_list ${CMAKE_CURRENT_SOURCE_DIR}/runtime/mpi/entry/exports.map)
set_target_properties(carpool_library PROPERTIES OUTPUT_NAME carpool LINK_DEPENDS ${export_list})
target_link_libraries(carpool_library PRIVATE carpool_engine carpool_profiler mpi_header)
# Binding a function at its first call takes some KiB of a stack that may be small.
target_link_options(carpool_library PRIVATE LINKER:--version-script=${export_list} LINKER:-z,nodelete LINKER:-z,now)
if(NOT CARPOOL_SANITIZE)
  target_link_options(carpool_library PRIVATE -static-libstdc++ LINKER:--no-undefined LINKER:--gc-sections)
endif()
# A compiler that brings its own MPI, as Cray's does, must not link these two to it.
foreach(target carpool carpool_library)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
endforeach()
install(TARGETS carpool_library DESTINATION lib)

add_executable(carpool-bench)
target_folders(carpool-bench bench)
set_target_properties(carpool-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/carpool)
target_link_libraries(carpool-bench PRIVATE carpool_common mpi_library nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# CMake by itself forgets the folder of an MPI that lies inside the checkout.
foreach(library IN LISTS MPI_C_LIBRARIES)
  cmake_path(IS_PREFIX PROJECT_SOURCE_DIR ${library} is_inside)
  if(is_inside)
    cmake_path(GET library PARENT_PATH folder)
    set_property(TARGET carpool-bench APPEND PROPERTY INSTALL_RPATH ${folder})
  endif()
endforeach()
install(TARGETS carpool-bench DESTINATION libexec/carpool)
