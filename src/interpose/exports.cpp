// Fortran bindings and ROMIO call PMPI_X, so the work lives there. MPI_X first offers the call to the next
// tool, which then reaches our PMPI_X.
#include <dlfcn.h>

#include "collective/alltoall.h"
#include "collective/lifetime.h"
#include "collective/process.h"
#include "host_mpi/library.h"
#include "interpose/table.h"

namespace carpool {
namespace {

// Null if the next definition is the MPI's own.
void* next_tool(const char* name) {
  void* next = dlsym(RTLD_NEXT, name);
  const std::optional<MpiLibrary> library = MpiLibrary::find();
  return library && library->defines(next) ? nullptr : next;
}

int as_it_is(int result) { return result; }

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name): each MPI
// names the parameters in its own way
#define CARPOOL_DEFINE(name, parameters, arguments, work, after_tool)                           \
  extern "C" [[gnu::visibility("default")]] int PMPI_##name parameters { return work; }         \
  extern "C" [[gnu::visibility("default")]] int MPI_##name parameters {                         \
    static const auto tool = reinterpret_cast<decltype(&PMPI_##name)>(next_tool("MPI_" #name)); \
    return tool != nullptr ? after_tool(tool arguments) : work;                                 \
  }
CARPOOL_EXPORTS(CARPOOL_DEFINE)
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)

// For benchmarks and tests, to see which path their calls took.
extern "C" [[gnu::visibility("default")]] int MPIX_Carpool_count(const char* name, long long* value) {
  Process* process = Process::running();
  const std::optional<std::uint64_t> count = process != nullptr ? process->count(name) : std::nullopt;
  if (count) *value = static_cast<long long>(*count);
  return count ? MPI_SUCCESS : MPI_ERR_ARG;
}

}  // namespace carpool
