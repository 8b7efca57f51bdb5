/* For benchmarks and tests, in C or C++. PMPI_X may be Carpool's, so a baseline comes from the MPI's own
 * handle. */
#pragma once

#include <dlfcn.h>

#ifdef __cplusplus
namespace carpool::bench {
#endif

static inline void* function_of_the_mpi(const char* name) {
  Dl_info object;
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_library_version"), &object);
  return dlsym(dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

#ifdef __cplusplus
}  // namespace carpool::bench
#endif
