// Finds the names of recorded addresses. A file is used only if it is the very build that ran.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <ostream>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/profile_format/records.h"
#include "tool/profile/profile.h"

namespace carpool::tool {

class Binary;

class Symbols {
 public:
  // `binaries` are files or directories to try besides the recorded paths. Throws Error for a bad one.
  explicit Symbols(const std::vector<std::filesystem::path>& binaries = {});
  ~Symbols();

  // From a pack.
  void learn(const SymbolTable& names);

  const SourcePlaces& places_at(const ProgramModule& module, std::uint64_t offset);

  // All that has been looked up.
  const SymbolTable& names() const { return names_; }

  // Why some of the program's addresses have no names, and what to do.
  std::vector<std::string> notes() const;

 private:
  Binary* binary_of(const ProgramModule& module);

  std::map<std::string, std::unique_ptr<Binary>> binaries_;  // By identity.
  std::map<std::string, std::filesystem::path> unmatched_;   // Given, but no module's so far. By identity.
  std::map<std::string, std::string> problems_;              // By identity.
  std::set<std::string> paths_tried_;
  std::set<std::string> packed_;
  SymbolTable names_;
};

// One file with each rank's latest record and the names of all its addresses.
void write_pack(std::ostream& out, std::span<const Profile> profiles, Symbols& symbols);

// A symbol as its author wrote it: demangled, and without parameters, return type or the compiler's suffixes.
std::string function_name(std::string_view symbol);

}  // namespace carpool::tool
