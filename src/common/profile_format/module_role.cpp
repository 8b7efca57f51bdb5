#include "common/profile_format/module_role.h"

#include <span>

#include "common/format.h"
#include "common/hash.h"
#include "common/text.h"
#include "common/units.h"

namespace carpool {

CodeOwner owner_of_module(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (!contains_any(name, {".so"})) return CodeOwner::program;
  if (path.find("/mpi4py/") != std::string_view::npos ||
      starts_with_any(name,
                      {"libcarpool", "libmpi.",      "libmpi_",     "libmpich",    "libmpifort", "libmpicxx",
                       "libmpiP",    "libfmpich",    "libopen-pal", "libopen-rte", "libmca_",    "mca_",
                       "libpmix",    "libpmi.",      "libpmi2",     "libucp.",     "libuct",     "libucs",
                       "libucm",     "libucc",       "libfabric",   "libpsm",      "libibverbs", "librdmacm",
                       "libcxi",     "libboost_mpi", "libdarshan",  "libhcoll"})) {
    return CodeOwner::mpi;
  }
  if (starts_with_any(
          name, {"libc.",     "libc-2",  "libm.",       "libm-2",      "libmvec",   "libpthread", "libdl.",
                 "librt.",    "ld-",     "linux-vdso",  "libstdc++",   "libc++",    "libgcc_s",   "libgomp",
                 "libomp.",   "libiomp", "libgfortran", "libquadmath", "libifcore", "libimf",     "libsvml",
                 "libatomic", "libasan", "libubsan",    "libtsan"})) {
    return CodeOwner::runtime;
  }
  return CodeOwner::program;
}

CodeOwner owner_of_function(std::string_view name) {
  if (starts_with_any(name, {"MPI_", "PMPI_", "MPIX_", "MPI::", "boost::mpi::", "kamping::"}))
    return CodeOwner::mpi;
  const bool is_runtime =
      name == "_start" || name == kLinkerStub ||
      starts_with_any(name, {"std::", "__gnu_cxx::", "__gthread_", "operator new", "operator delete"});
  return is_runtime ? CodeOwner::runtime : CodeOwner::program;
}

std::string identity_from_code(std::string_view segment) {
  // Hashing all of it would page a large library in.
  return formatted("#{:016x}", hash_bytes(segment.substr(0, 256 * kKiB), segment.size()));
}

std::string identity_from_build_id(std::string_view build_id) {
  const std::span bytes(reinterpret_cast<const unsigned char*>(build_id.data()), build_id.size());
  return formatted("{:02x}", fmt::join(bytes, ""));
}

}  // namespace carpool
