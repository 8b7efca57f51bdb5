#include "runtime/mpi/host/program_reach.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "common/sys/loaded_modules.h"
#include "common/text.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {
namespace {

constexpr ProgramReach kAnything{true, true, true};

// The MPI, its bindings, and runtimes that load only their own parts.
bool is_outside_the_program(std::string_view path) {
  constexpr std::array kNames{
      "libmpi",     "libmpi_mpifh", "libmpi_usempi", "libmpi_usempif08", "libmpi_usempi_ignore_tkr",
      "libmpi_cxx", "libopen-pal",  "libopen-rte",   "libpmix",          "libhwloc",
      "libmpich",   "libmpichfort", "libmpichcxx",   "libmpifort",       "libmpicxx",
      "libcarpool", "libc",         "libdl",         "libgomp",          "libomp",
      "libiomp5",   "libasan",      "libubsan",      "libmpi_abi"};
  const std::string_view name = split(split(path, '/').back(), '.').front();
  return std::ranges::find(kNames, name) != kNames.end() || name.starts_with("ld-linux");
}

// Parts of names suffice, so that the PMPI and Fortran spellings count too.
void note_name(std::string_view name, ProgramReach& reach) {
  const std::string lower = lower_case(name);
  reach.has_large_counts |= lower.ends_with("_c") || contains_any(lower, {"_large", "_c_f08"});
  reach.has_nonblocking_collectives |=
      contains_any(lower, {"mpi_iall", "mpi_ibarrier", "mpi_ireduce_scatter", "mpi_ineighbor"});
  reach.has_hookless_calls |=
      contains_any(lower, {"mpi_win_create", "mpi_win_allocate", "mpi_file_open", "mpi_comm_accept",
                           "mpi_comm_connect", "mpi_comm_join", "mpi_comm_spawn", "mpi_comm_get_parent",
                           "mpi_lookup_name", "comm_create_from_group"}) ||
      // These two poll MPICH's network directly.
      (!kIsOpenMpi && contains_any(lower, {"mpi_intercomm_create", "mpi_parrived"}));
}

// A C++ library has megabytes of names, which this searches in one go.
std::size_t find_in(std::string_view strings, std::string_view part, std::size_t from = 0) {
  const void* found = memmem(strings.data() + from, strings.size() - from, part.data(), part.size());
  return found != nullptr ? static_cast<const char*>(found) - strings.data() : std::string_view::npos;
}

bool has_any(std::string_view strings, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return find_in(strings, part) < strings.size(); });
}

void note_names(std::string_view strings, ProgramReach& reach) {
  for (const std::string_view part : {"MPI", "mpi"}) {
    for (std::size_t at = find_in(strings, part); at < strings.size();) {
      const std::size_t start = strings.rfind('\0', at) + 1;
      const std::size_t end = std::min(strings.find('\0', at), strings.size());
      note_name(strings.substr(start, end - start), reach);
      at = find_in(strings, part, end);
    }
  }
}

// Byte by byte, and with no call of the C library: a sanitized program has forbidden zones between its
// constants.
[[gnu::no_sanitize_address]] void note_mpi_strings(const volatile char* next, const volatile char* end,
                                                   ProgramReach& reach) {
  constexpr std::size_t kLongestName = 64;
  for (; end - next > 4; ++next) {
    if (next[0] != 'M' || next[1] != 'P' || next[2] != 'I' || next[3] != '_') continue;
    std::string name;
    for (; next + 1 < end && *next != '\0' && name.size() < kLongestName; ++next) name.push_back(*next);
    note_name(name, reach);
  }
}

// dlsym finds what is loaded already, by a name that lies among the object's constants.
void note_constants(const link_map& object, ProgramReach& reach) {
  for_each_module([&](const dl_phdr_info& module) {
    if (module.dlpi_addr != object.l_addr) return true;
    for (const ElfW(Phdr) & part : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      if (part.p_type != PT_LOAD || (part.p_flags & (PF_R | PF_W)) != PF_R) continue;
      const auto* start = reinterpret_cast<const char*>(module.dlpi_addr + part.p_vaddr);
      note_mpi_strings(start, start + part.p_filesz, reach);
    }
    return false;
  });
}

// Gives the libraries that the object needs.
std::vector<std::string> note_object(const link_map& object, ProgramReach& reach) {
  std::uintptr_t start = 0;
  std::size_t bytes = 0;
  std::vector<std::size_t> places;
  for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) start = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
    if (entry->d_tag == DT_NEEDED) places.push_back(entry->d_un.d_val);
  }
  // The loader leaves it relative where the section is read-only.
  const auto* strings = reinterpret_cast<const char*>(start < object.l_addr ? start + object.l_addr : start);
  const std::string_view names(strings, bytes);
  // The offloading runtimes load a GPU's driver later.
  if (has_any(names, {"dlopen", "dlmopen", "GOMP_target", "GOACC_", "__tgt_"})) {
    reach = kAnything;
    return {};
  }
  note_names(names, reach);
  if (has_any(names, {"dlsym", "dlvsym"})) note_constants(object, reach);
  std::vector<std::string> needed;
  needed.reserve(places.size());
  for (const std::size_t place : places) needed.emplace_back(strings + place);
  return needed;
}

// The executable, which has no name, and the preloaded libraries.
std::vector<std::string> first_objects() {
  std::vector<std::string> names{""};
  const char* preloads = std::getenv("LD_PRELOAD");
  for (const std::string_view list : split(preloads != nullptr ? preloads : "", ' ')) {
    for (const std::string_view name : split(list, ':')) names.emplace_back(name);
  }
  return names;
}

}  // namespace

ProgramReach ProgramReach::find() {
  ProgramReach reach;
  std::set<std::string> seen;
  for (std::vector<std::string> names = first_objects(); !names.empty() && reach != kAnything;) {
    const std::string name = std::move(names.back());
    names.pop_back();
    if (is_outside_the_program(name) || !seen.insert(name).second) continue;
    void* handle = dlopen(name.empty() ? nullptr : name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    link_map* object = nullptr;
    if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &object) != 0) return kAnything;
    for (std::string& needed : note_object(*object, reach)) names.push_back(std::move(needed));
    dlclose(handle);
  }
  return reach;
}

}  // namespace carpool::runtime
