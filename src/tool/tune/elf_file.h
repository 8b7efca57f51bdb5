// An executable or a library, and what it is linked to. It is only read: ldd may run the file.
#pragma once

#include <filesystem>
#include <memory>

#include "tool/tune/environment.h"

struct Elf;

namespace carpool::tool {

class ElfFile {
 public:
  // Nothing for a file of any other kind.
  static std::optional<ElfFile> open(const std::filesystem::path& path);

  bool contains(std::string_view text) const { return bytes_.find(text) != std::string_view::npos; }

  // Empty if it has none.
  std::string soname() const;

  Elf* handle() const { return elf_.get(); }

 private:
  std::shared_ptr<Elf> elf_;
  std::string_view bytes_;
};

struct LinkedLibrary {
  std::string soname;
  std::filesystem::path path;  // Empty if it is not found.
};

// Those that the loader would load for it, in the loader's order.
std::vector<LinkedLibrary> libraries_of(const std::filesystem::path& program, const Environment& environment);

}  // namespace carpool::tool
