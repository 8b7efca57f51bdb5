// An executable or library on this machine, read with libdw.
#pragma once

#include <elfutils/libdwfl.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/profile_format/records.h"

namespace carpool::tool {

class Binary {
 public:
  // Null if the file is missing or is no ELF file.
  static std::unique_ptr<Binary> open(const std::filesystem::path& path);

  // As the recorder works it out from memory.
  const std::string& identity() const { return identity_; }

  // Nothing unless a symbol or the debug information really covers the address.
  SourcePlaces places_at(std::uint64_t offset, bool with_lines);

 private:
  template <typename Value>
  struct Span {
    std::uint64_t start;
    std::uint64_t end;
    Value value;
  };
  using DieSpans = std::vector<Span<Dwarf_Die>>;

  Binary();
  const char* symbol_at(std::uint64_t offset);
  bool is_linker_stub(std::uint64_t offset);
  Dwarf_Die* unit_at(std::uint64_t offset);
  Dwarf_Die* function_at(Dwarf_Die* unit, std::uint64_t offset);
  static void add_spans(DieSpans& spans, Dwarf_Die* die);

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
  std::string identity_;

  // libdw's own lookups take time in proportion to the symbols or the unit, for every address.
  std::optional<std::vector<Span<const char*>>> symbols_;
  std::optional<DieSpans> units_;
  std::map<Dwarf_Off, DieSpans> functions_of_unit_;
  Dwarf_Addr debug_bias_ = 0;
};

}  // namespace carpool::tool
