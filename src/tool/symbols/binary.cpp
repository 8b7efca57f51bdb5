#include "tool/symbols/binary.h"

#include <dwarf.h>

#include <algorithm>

#include "common/profile_format/module_role.h"
#include "tool/symbols/symbols.h"

namespace carpool::tool {
namespace {

const Dwfl_Callbacks kFindDebugFiles{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                     dwfl_offline_section_address, nullptr};

std::string identity_of(Dwfl_Module* module) {
  GElf_Addr unused = 0;
  Elf* elf = dwfl_module_getelf(module, &unused);
  const unsigned char* id = nullptr;
  if (const int bytes = dwfl_module_build_id(module, &id, &unused); bytes > 0)
    return identity_from_build_id({reinterpret_cast<const char*>(id), static_cast<std::size_t>(bytes)});

  std::size_t file_bytes = 0;
  const char* file = elf_rawfile(elf, &file_bytes);
  GElf_Phdr segment{};
  for (int index = 0; file != nullptr && gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && segment.p_offset <= file_bytes)
      return identity_from_code(
          std::string_view(file, file_bytes).substr(segment.p_offset, segment.p_filesz));
  }
  return "none";
}

// Stable, so that of several names for one function the last added wins.
template <typename Spans>
void sort_spans(Spans& spans) {
  std::ranges::stable_sort(spans, {}, &Spans::value_type::start);
}

template <typename Spans>
auto* value_at(Spans& spans, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(spans, address, {}, &Spans::value_type::start);
  return after != spans.begin() && address < after[-1].end ? &after[-1].value : nullptr;
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::string name_of(Dwarf_Die* function) {
  Dwarf_Attribute attribute;
  const std::string linked =
      text_of(dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute)));
  return function_name(linked.starts_with("_Z") ? linked : text_of(dwarf_diename(function)));
}

Dwarf_Word number_of(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
  return number;
}

// Outermost first.
std::vector<Dwarf_Die> inlined_calls_at(Dwarf_Die scope, std::uint64_t address) {
  std::vector<Dwarf_Die> calls;
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0;) {
    if (dwarf_tag(&child) == DW_TAG_subprogram || dwarf_haspc(&child, address) != 1) {
      end = dwarf_siblingof(&child, &child);
      continue;
    }
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
    scope = child;
    end = dwarf_child(&scope, &child);
  }
  return calls;
}

}  // namespace

Binary::Binary() : session_(dwfl_begin(&kFindDebugFiles), dwfl_end) {}

std::unique_ptr<Binary> Binary::open(const std::filesystem::path& path) {
  std::error_code cause;
  if (!std::filesystem::is_regular_file(path, cause)) return nullptr;
  std::unique_ptr<Binary> binary(new Binary);
  binary->module_ = dwfl_report_elf(binary->session_.get(), "", path.c_str(), -1, 0, true);
  if (binary->module_ == nullptr) return nullptr;
  dwfl_report_end(binary->session_.get(), nullptr, nullptr);
  binary->identity_ = identity_of(binary->module_);
  return binary;
}

const char* Binary::symbol_at(std::uint64_t offset) {
  if (!symbols_) {
    symbols_.emplace();
    for (int index = 0, count = dwfl_module_getsymtab(module_); index < count; ++index) {
      GElf_Sym symbol;
      GElf_Addr start = 0;
      const char* name = dwfl_module_getsym_info(module_, index, &symbol, &start, nullptr, nullptr, nullptr);
      if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0)
        symbols_->push_back({start, start + symbol.st_size, name});
    }
    sort_spans(*symbols_);
  }
  const char* const* name = value_at(*symbols_, offset);
  return name != nullptr ? *name : nullptr;
}

bool Binary::is_linker_stub(std::uint64_t offset) {
  GElf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(module_, &bias);
  std::size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  GElf_Shdr header{};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) != nullptr && header.sh_addr != 0 &&
        offset - header.sh_addr < header.sh_size)
      return text_of(elf_strptr(elf, names, header.sh_name)).starts_with(".plt");
  }
  return false;
}

// The linker leaves the functions that it has dropped at address zero.
void Binary::add_spans(DieSpans& spans, Dwarf_Die* die) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
    if (start > 1 && start < end) spans.push_back({start, end, *die});
  }
}

Dwarf_Die* Binary::unit_at(std::uint64_t offset) {
  if (!units_) {
    units_.emplace();
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &debug_bias_)) != nullptr;)
      add_spans(*units_, unit);
    sort_spans(*units_);
  }
  return value_at(*units_, offset - debug_bias_);
}

Dwarf_Die* Binary::function_at(Dwarf_Die* unit, std::uint64_t offset) {
  const auto [functions, is_new] = functions_of_unit_.try_emplace(dwarf_dieoffset(unit));
  if (is_new) {
    const auto add = [](Dwarf_Die* function, void* spans) -> int {
      add_spans(*static_cast<DieSpans*>(spans), function);
      return DWARF_CB_OK;
    };
    dwarf_getfuncs(unit, add, &functions->second, 0);
    sort_spans(functions->second);
  }
  return value_at(functions->second, offset - debug_bias_);
}

SourcePlaces Binary::places_at(std::uint64_t offset, bool with_lines) {
  const std::string symbol = text_of(symbol_at(offset));
  Dwarf_Die* unit = with_lines ? unit_at(offset) : nullptr;
  Dwarf_Die* function = unit != nullptr ? function_at(unit, offset) : nullptr;
  // Debug information lacks the namespace of a static C++ function, and a symbol has Fortran's underscore.
  std::string name = function != nullptr && !symbol.starts_with("_Z") ? name_of(function) : "";
  if (name.empty()) name = function_name(symbol);
  if (name.empty() && is_linker_stub(offset)) name = kLinkerStub;
  if (name.empty()) return {};

  SourcePlaces places{{name, "", 0}};
  Dwarf_Files* files = nullptr;
  if (function != nullptr && dwarf_getsrcfiles(unit, &files, nullptr) == 0) {
    for (Dwarf_Die& call : inlined_calls_at(*function, offset - debug_bias_)) {
      places.back().file = text_of(dwarf_filesrc(files, number_of(&call, DW_AT_call_file), nullptr, nullptr));
      places.back().line = static_cast<int>(number_of(&call, DW_AT_call_line));
      places.push_back({name_of(&call), "", 0});
    }
  }
  if (Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, offset - debug_bias_) : nullptr) {
    places.back().file = text_of(dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &places.back().line);
  }
  std::ranges::reverse(places);
  return places;
}

}  // namespace carpool::tool
