#include "common/sys/mpi_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <vector>

#include "common/back_ends.h"
#include "common/sys/loaded_objects.h"
#include "common/text.h"
#include "common/units.h"

namespace carpool {
namespace {

void* find_probe_symbol() {
  void* global = dlsym(RTLD_DEFAULT, MpiLibrary::kProbeSymbol);
  return global != nullptr ? global : find_in_private_scopes(MpiLibrary::kProbeSymbol);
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

std::string MpiLibrary::version() const {
  // The limit differs between ABIs, and MPICH's 8,192 is the largest.
  std::vector<char> text(16 * kKiB);
  int length = 0;
  reinterpret_cast<int (*)(char*, int*)>(function(kProbeSymbol))(text.data(), &length);
  std::string line(trimmed(split(split(text.data(), '\n').front(), ',').front()));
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

// Only the first line of the version counts: a wrapper with handles of its own may quote the MPI beneath it.
std::string MpiLibrary::interface() const {
  if (has_standard_abi()) return std::string(kStandardInterface);
  const std::string name = lower_case(version());
  if (function("ompi_mpi_comm_self") != nullptr) {
    const std::size_t digits = std::min(name.find_first_of("0123456789"), name.size());
    return open_mpi_interface(static_cast<int>(std::strtol(name.c_str() + digits, nullptr, 10)));
  }
  const bool is_of_mpich = contains_any(name, {"mpich", "mvapich", "intel", "parastation"});
  return is_of_mpich ? std::string(kMpichInterface) : "";
}

}  // namespace carpool
