#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace carpool {

enum class CodeOwner : std::uint8_t { program, mpi, runtime };

constexpr std::string_view kLinkerStub = "[linker stub]";

// By the file's name. Carpool, bindings and the libraries beneath an MPI all count as the MPI.
CodeOwner owner_of_module(std::string_view path);

// By a demangled name, for what is compiled into a program: templates of the C++ library, and MPI wrappers.
CodeOwner owner_of_function(std::string_view name);

// For a module with no build id: a hash of the size and the start of its first executable segment.
std::string identity_from_code(std::string_view segment);
std::string identity_from_build_id(std::string_view build_id);

}  // namespace carpool
