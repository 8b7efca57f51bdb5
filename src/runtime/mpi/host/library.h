// Finds the MPI that the program has loaded. Carpool links to none, or it could swap the program's own.
#pragma once

#include <optional>
#include <string>

namespace carpool::runtime {

class MpiLibrary {
 public:
  // Also finds one that was loaded with RTLD_LOCAL, as Python does.
  static std::optional<MpiLibrary> find();

  // The MPI's own definition, never Carpool's or another tool's. Null if it has none.
  void* function(const char* name) const;

  // The copy of a variable that the MPI uses, which may have been moved into the executable.
  void* variable(const char* name) const;

  bool defines(const void* address) const;

  std::string version() const;

  // Whether its handles and constants are those of the mpi.h that this was built with.
  bool has_our_abi() const;

 private:
  MpiLibrary(void* handle, const void* base) : handle_(handle), base_(base) {}

  std::string whole_version() const;
  bool has_standard_abi() const;

  void* handle_;
  const void* base_;
};

}  // namespace carpool::runtime
