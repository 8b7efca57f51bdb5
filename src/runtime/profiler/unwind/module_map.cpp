#include "runtime/profiler/unwind/module_map.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <span>

#include "common/sys/loaded_modules.h"
#include "common/units.h"

namespace carpool::runtime {
namespace {

constexpr std::size_t kMostModules = 256;

std::string_view content_of(const dl_phdr_info& module, const ElfW(Phdr) & segment) {
  return {reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr), segment.p_filesz};
}

std::string_view build_id_in(std::string_view notes, std::size_t alignment) {
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t content = round_up(sizeof note + note.n_namesz, alignment);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU"))
      return notes.substr(content, note.n_descsz);
    notes.remove_prefix(std::min(notes.size(), round_up(content + note.n_descsz, alignment)));
  }
  return {};
}

ProgramModule describe_module(const dl_phdr_info& module) {
  std::error_code cause;
  const std::filesystem::path path = *module.dlpi_name != '\0' ? module.dlpi_name : "/proc/self/exe";
  // A library keeps its soname, by which its role is known.
  const std::filesystem::path full = *module.dlpi_name == '\0' ? std::filesystem::read_symlink(path, cause)
                                     : path.has_parent_path()  ? std::filesystem::absolute(path, cause)
                                                               : path;
  const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view id = build_id_in(content_of(module, segment), segment.p_align == 8 ? 8 : 4);
    if (!id.empty()) return {full, identity_from_build_id(id)};
  }
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_X | PF_R)) == (PF_X | PF_R))
      return {full, identity_from_code(content_of(module, segment))};
  }
  return {full, ""};
}

}  // namespace

bool ModuleMap::refresh() {
  const std::uint64_t old_unloads = unloads_;
  std::vector<Range> loaded;
  for_each_module([&](const dl_phdr_info& module) {
    if (loaded.empty() && module.dlpi_adds == loads_ && module.dlpi_subs == unloads_) return false;
    loads_ = module.dlpi_adds;
    unloads_ = module.dlpi_subs;
    for (const auto& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      const std::uintptr_t start = module.dlpi_addr + segment.p_vaddr;
      const Range* known = unloads_ == old_unloads ? range_of(start) : nullptr;
      const bool is_known = known != nullptr && known->start == start &&
                            known->end == start + segment.p_memsz &&
                            known->module.path.ends_with(module.dlpi_name);
      const ProgramModule description = is_known ? known->module : describe_module(module);
      loaded.push_back(
          {start, start + segment.p_memsz, module.dlpi_addr, description, owner_of_module(description.path)});
    }
    return true;
  });
  for (Range& range : loaded) {
    std::erase_if(ranges_, [&](const Range& old) { return old.start < range.end && range.start < old.end; });
    ranges_.push_back(std::move(range));
  }
  if (!loaded.empty())
    std::sort(ranges_.begin(), ranges_.end(),
              [](const Range& a, const Range& b) { return a.start < b.start; });
  return unloads_ != old_unloads;
}

ModuleMap::Range* ModuleMap::range_of(std::uintptr_t pc) {
  const auto after = std::upper_bound(ranges_.begin(), ranges_.end(), pc,
                                      [](std::uintptr_t at, const Range& range) { return at < range.start; });
  return after != ranges_.begin() && pc < after[-1].end ? &after[-1] : nullptr;
}

CodeAddress ModuleMap::address_of(std::uintptr_t pc) {
  Range* range = range_of(pc);
  if (range == nullptr) return 0;
  if (range->index == SIZE_MAX) {
    const auto found = std::find(listed_.begin(), listed_.end(), range->module);
    if (found == listed_.end() && listed_.size() == kMostModules) return 0;
    range->index = found - listed_.begin();
    if (found == listed_.end()) listed_.push_back(range->module);
  }
  return code_address(range->index, pc - range->bias);
}

CodeOwner ModuleMap::owner_of(std::uintptr_t pc) {
  const Range* range = range_of(pc);
  return range != nullptr ? range->owner : CodeOwner::program;
}

}  // namespace carpool::runtime
