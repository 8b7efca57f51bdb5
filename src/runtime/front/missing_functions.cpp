#include "runtime/front/missing_functions.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "common/sys/loaded_modules.h"
#include "common/text.h"
#include "common/units.h"

namespace carpool::runtime {

[[gnu::weak, gnu::visibility("default")]] int function_of_every_mpi() asm("PMPI_Get_library_version");

namespace {

// A word of a loaded object that is to become zero, unless something else defines the function.
struct Mention {
  const char* name;
  std::uintptr_t* word;
  bool is_read_only;
};

class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& object)
      : base_(object.dlpi_addr), segments_(object.dlpi_phdr, object.dlpi_phnum) {}

  const ElfW(Phdr) * segment_at(std::uintptr_t address, std::uint32_t type = PT_LOAD) const {
    for (const ElfW(Phdr) & segment : segments_) {
      if (segment.p_type == type && address - base_ - segment.p_vaddr < segment.p_memsz) return &segment;
    }
    return nullptr;
  }

  void add_weak_references(std::vector<Mention>& mentions) const {
    const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
    const auto* names = table<char>(DT_STRTAB);
    const std::span relocations(table<ElfW(Rela)>(DT_RELA), value_of(DT_RELASZ) / sizeof(ElfW(Rela)));
    // The first ones name no symbol.
    for (const ElfW(Rela) & relocation : relocations.subspan(value_of(DT_RELACOUNT))) {
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_WEAK)
        add(names + symbol.st_name, base_ + relocation.r_offset, mentions);
    }
  }

  // The loader passes over a symbol whose value is zero. The front is linked with the table that counts them.
  void add_definitions(std::vector<Mention>& mentions) const {
    for (const ElfW(Sym) & symbol : std::span(table<ElfW(Sym)>(DT_SYMTAB), table<Elf_Symndx>(DT_HASH)[1])) {
      if (symbol.st_shndx != SHN_UNDEF)
        add(table<char>(DT_STRTAB) + symbol.st_name, reinterpret_cast<std::uintptr_t>(&symbol.st_value),
            mentions);
    }
  }

 private:
  void add(const char* name, std::uintptr_t address, std::vector<Mention>& mentions) const {
    if (!starts_with_any(name, {"MPI", "PMPI"}) || name == std::string_view(kOwnFunction)) return;
    const ElfW(Phdr)* segment = segment_at(address);
    if (segment == nullptr || (segment->p_flags & PF_X) != 0) return;
    // The loader protects only the whole pages of what it has relocated.
    const ElfW(Phdr)* relocated = segment_at(address, PT_GNU_RELRO);
    const bool is_protected =
        relocated != nullptr &&
        address < round_down(base_ + relocated->p_vaddr + relocated->p_memsz, getpagesize());
    mentions.push_back(
        {name, reinterpret_cast<std::uintptr_t*>(address), is_protected || (segment->p_flags & PF_W) == 0});
  }

  std::uintptr_t value_of(ElfW(Sxword) tag) const {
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
  template <typename Entry>
  const Entry* table(ElfW(Sxword) tag) const {
    const std::uintptr_t address = value_of(tag);
    return reinterpret_cast<const Entry*>(segment_at(address) != nullptr ? address : address + base_);
  }

  std::uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
};

void clear(const Mention& mention) {
  void* page =
      reinterpret_cast<void*>(round_down(reinterpret_cast<std::uintptr_t>(mention.word), getpagesize()));
  if (mention.is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*mention.word).store(0, std::memory_order_relaxed);
  if (mention.is_read_only) mprotect(page, 1, PROT_READ);
}

}  // namespace

bool is_mpi_linked() { return &function_of_every_mpi != nullptr; }

void withdraw_functions(const std::function<void*(const char* name)>& other_definition, Withdraw how) {
  // One thread does it, or another could protect a page in between.
  static constinit std::atomic<bool> is_under_way = false;
  static constinit bool has_withdrawn_definitions = false;
  if (is_under_way.exchange(true)) return;

  std::optional<LoadedObject> front;
  std::vector<Mention> mentions;
  for_each_module([&](const dl_phdr_info& module) {
    const LoadedObject object(module);
    object.add_weak_references(mentions);
    if (object.segment_at(reinterpret_cast<std::uintptr_t>(clear)) != nullptr) front = object;
    return true;
  });
  std::erase_if(mentions,
                [&](const Mention& mention) { return front->segment_at(*mention.word) == nullptr; });
  if (how == Withdraw::for_good && !std::exchange(has_withdrawn_definitions, true))
    front->add_definitions(mentions);
  for (const Mention& mention : mentions) {
    if (other_definition(mention.name) == nullptr) clear(mention);
  }
  // The program must not find our failed searches as its own last error.
  if (!mentions.empty()) dlerror();
  is_under_way = false;
}

}  // namespace carpool::runtime
