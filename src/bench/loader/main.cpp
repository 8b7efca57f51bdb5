// Started by `carpool bench`. It links to no MPI: it loads the one that it is given, and then the benchmark
// that was compiled for that MPI's interface.
#include <dlfcn.h>

#include <filesystem>

#include "common/back_ends.h"
#include "common/error.h"
#include "common/format.h"
#include "common/sys/mpi_library.h"

namespace carpool::bench {
namespace {

void* load_library(const char* path) {
  void* handle = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
  if (handle == nullptr) throw Error(formatted("cannot load the MPI or its benchmark: {}", dlerror()));
  return handle;
}

int load_and_run(const char* mpi_path, const char* request, const char* machine_file) {
  load_library(mpi_path);
  const std::optional<MpiLibrary> mpi = MpiLibrary::find();
  const BackEnd* back_end = mpi ? back_end_for(mpi->interface()) : nullptr;
  if (back_end == nullptr)
    throw Error(formatted("this Carpool has no back end for {}. It has {}", mpi_path, describe_back_ends()));
  const auto prefix =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path().parent_path();
  void* run = dlsym(load_library(back_end->benchmark_in(prefix / "lib").c_str()), "carpool_run_benchmark");
  return reinterpret_cast<int (*)(const char*, const char*)>(run)(request, machine_file);
}

}  // namespace
}  // namespace carpool::bench

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw carpool::Error("start this program with 'carpool bench'");
    return carpool::bench::load_and_run(argv[1], argv[2], argv[3]);
  } catch (const std::exception& error) {
    carpool::warn(error.what());
    return carpool::kUsageStatus;
  }
}
