#include "runtime/front/loaded_object.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <string_view>

#include "common/sys/loaded_modules.h"
#include "common/units.h"

namespace carpool::runtime {
namespace {

bool is_mpi_name(const char* name) {
  return (*name == 'M' || *name == 'P') && std::string_view(name + (*name == 'P' ? 1 : 0)).starts_with("MPI");
}

}  // namespace

std::optional<LoadedObject> LoadedObject::holding(const void* address) {
  std::optional<LoadedObject> found;
  for_each_module([&](const dl_phdr_info& module) {
    if (const LoadedObject object(module); object.holds(address)) found = object;
    return !found;
  });
  return found;
}

LoadedObject LoadedObject::front() { return holding(reinterpret_cast<void*>(is_mpi_name)).value(); }

const ElfW(Phdr) * LoadedObject::segment_at(std::uintptr_t address, std::uint32_t type) const {
  for (const ElfW(Phdr) & segment : segments_) {
    if (segment.p_type == type && address - base_ - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

std::uintptr_t LoadedObject::value_of(ElfW(Sxword) tag) const {
  for (const ElfW(Phdr) & segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(base_ + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

// The loader leaves the address relative where the dynamic section is read-only.
template <typename Row>
const Row* LoadedObject::table(ElfW(Sxword) tag) const {
  const std::uintptr_t address = value_of(tag);
  return reinterpret_cast<const Row*>(segment_at(address, PT_LOAD) != nullptr ? address : address + base_);
}

std::vector<LoadedObject::Entry> LoadedObject::mpi_references() const {
  const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
  const auto* names = table<char>(DT_STRTAB);
  const std::span of_data(table<ElfW(Rela)>(DT_RELA), value_of(DT_RELASZ) / sizeof(ElfW(Rela)));
  const std::span of_calls(table<ElfW(Rela)>(DT_JMPREL),
                           value_of(DT_PLTREL) == DT_RELA ? value_of(DT_PLTRELSZ) / sizeof(ElfW(Rela)) : 0);
  std::vector<Entry> entries;
  // The first ones name no symbol.
  for (const auto relocations : {of_data.subspan(value_of(DT_RELACOUNT)), of_calls}) {
    for (const ElfW(Rela) & relocation : relocations) {
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (relocation.r_addend != 0 || !is_mpi_name(names + symbol.st_name)) continue;
      entries.push_back({names + symbol.st_name,
                         reinterpret_cast<std::uintptr_t*>(base_ + relocation.r_offset),
                         symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
    }
  }
  return entries;
}

std::vector<LoadedObject::Entry> LoadedObject::mpi_definitions() const {
  const auto* names = table<char>(DT_STRTAB);
  std::vector<Entry> entries;
  for (const ElfW(Sym) & symbol : std::span(table<ElfW(Sym)>(DT_SYMTAB), table<Elf_Symndx>(DT_HASH)[1])) {
    if (symbol.st_value != 0 && is_mpi_name(names + symbol.st_name))
      entries.push_back({names + symbol.st_name, const_cast<std::uintptr_t*>(&symbol.st_value), false});
  }
  return entries;
}

void LoadedObject::write(const Entry& entry, const void* address) const {
  const auto place = reinterpret_cast<std::uintptr_t>(entry.word);
  const ElfW(Phdr)* segment = segment_at(place, PT_LOAD);
  if (segment == nullptr || (segment->p_flags & PF_X) != 0 || place % sizeof place != 0) return;
  // The loader protects only the whole pages of what it has relocated.
  const ElfW(Phdr)* relocated = segment_at(place, PT_GNU_RELRO);
  const bool is_read_only =
      (segment->p_flags & PF_W) == 0 ||
      (relocated != nullptr &&
       place < round_down(base_ + relocated->p_vaddr + relocated->p_memsz, getpagesize()));
  void* page = reinterpret_cast<void*>(round_down(place, getpagesize()));
  if (is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*entry.word).store(reinterpret_cast<std::uintptr_t>(address), std::memory_order_relaxed);
  if (is_read_only) mprotect(page, 1, PROT_READ);
}

}  // namespace carpool::runtime
