#include "runtime/mpi/host/library.h"

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "common/sys/loaded_objects.h"
#include "common/text.h"
#include "common/units.h"

namespace carpool::runtime {
namespace {

// Every MPI defines this, and neither Carpool nor a profiling tool does.
constexpr const char* kProbeSymbol = "PMPI_Get_library_version";

void* find_probe_symbol() {
  void* global = dlsym(RTLD_DEFAULT, kProbeSymbol);
  return global != nullptr ? global : find_in_private_scopes(kProbeSymbol);
}

}  // namespace

std::optional<MpiLibrary> MpiLibrary::find() {
  // Each function's first call asks, perhaps on a small stack, and UCX's dlopen takes 7 KiB of it.
  static constinit std::atomic<const MpiLibrary*> known = nullptr;
  if (const MpiLibrary* library = known) return *library;
  Dl_info object{};
  void* probe_symbol = find_probe_symbol();
  if (probe_symbol == nullptr || dladdr(probe_symbol, &object) == 0) return std::nullopt;
  void* handle = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return std::nullopt;
  return *(known = new MpiLibrary(handle, object.dli_fbase));
}

void* MpiLibrary::function(const char* name) const { return dlsym(handle_, name); }

void* MpiLibrary::variable(const char* name) const {
  void* global = dlsym(RTLD_DEFAULT, name);
  return global != nullptr ? global : dlsym(handle_, name);
}

bool MpiLibrary::defines(const void* address) const {
  Dl_info object{};
  return dladdr(address, &object) != 0 && object.dli_fbase == base_;
}

std::string MpiLibrary::whole_version() const {
  // The limit differs between ABIs, and MPICH's 8,192 is the largest.
  std::vector<char> text(16 * kKiB);
  int length = 0;
  reinterpret_cast<int (*)(char*, int*)>(function(kProbeSymbol))(text.data(), &length);
  return text.data();
}

std::string MpiLibrary::version() const {
  std::string line(trimmed(split(split(whole_version(), '\n').front(), ',').front()));
  std::replace(line.begin(), line.end(), '\t', ' ');
  line.erase(std::unique(line.begin(), line.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
             line.end());
  return has_standard_abi() ? line + " (standard ABI)" : line;
}

// MPI 5 gives a version of -1 where the library has an ABI of its own.
bool MpiLibrary::has_standard_abi() const {
  auto* abi_version = reinterpret_cast<int (*)(int*, int*)>(function("PMPI_Abi_get_version"));
  int major = -1;
  int minor = -1;
  if (abi_version != nullptr) abi_version(&major, &minor);
  return major > 0;
}

bool MpiLibrary::has_our_abi() const {
  const bool is_open_mpi = function("ompi_mpi_comm_world") != nullptr;
#ifdef OPEN_MPI
  return is_open_mpi && !has_standard_abi();
#else
  return !is_open_mpi && !has_standard_abi() &&
         contains_any(lower_case(whole_version()), {"mpich", "mvapich", "intel", "parastation"});
#endif
}

}  // namespace carpool::runtime
