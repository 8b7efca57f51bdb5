// Finds the MPI that the program has loaded. Carpool links to none, or it could swap the program's own.
#pragma once

#include <optional>
#include <string>

namespace carpool {

class MpiLibrary {
 public:
  // Every MPI defines this, and neither Carpool nor a profiling tool does.
  static constexpr const char* kProbeSymbol = "PMPI_Get_library_version";

  // Also finds one that was loaded with RTLD_LOCAL, as Python does.
  static std::optional<MpiLibrary> find();

  // The MPI's own definition, never Carpool's or another tool's. Null if it has none.
  void* function(const char* name) const;

  // The copy of a variable that the MPI uses, which may have been moved into the executable.
  void* variable(const char* name) const;

  bool defines(const void* address) const;

  std::string version() const;

  // The name of its binary interface, as in back_ends.h. Empty for one that Carpool does not know.
  std::string interface() const;

 private:
  MpiLibrary(void* handle, const void* base) : handle_(handle), base_(base) {}

  bool has_standard_abi() const;

  void* handle_;
  const void* base_;
};

}  // namespace carpool
