#include "tool/tune/elf_file.h"

#include <fcntl.h>
#include <gelf.h>

#include <deque>
#include <set>

#include "common/sys/file_descriptor.h"
#include "common/sys/small_file.h"
#include "common/text.h"

namespace carpool::tool {
namespace {

namespace fs = std::filesystem;

using LibraryFolders = std::vector<fs::path>;

LibraryFolders folders_in(std::string_view list, const fs::path& origin) {
  LibraryFolders folders;
  for (const std::string_view entry : split(list, ':')) {
    std::string folder(entry);
    for (const std::string_view name : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(name)) folder.replace(0, name.size(), origin);
    }
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

// Those from which ldconfig fills the loader's cache.
LibraryFolders folders_of_system() {
  std::set<fs::path> lists{"/etc/ld.so.conf"};
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator("/etc/ld.so.conf.d", absent)) lists.insert(entry.path());
  LibraryFolders folders;
  for (const fs::path& list : lists) {
    const std::string text = read_small_file(list);
    for (const std::string_view line : split(text, '\n')) {
      if (line.starts_with('/')) folders.emplace_back(trimmed(line));
    }
  }
  folders.insert(folders.end(), {"/usr/lib64", "/usr/lib"});
  return folders;
}

fs::path first_library(const std::string& soname, std::initializer_list<LibraryFolders> lists) {
  for (const LibraryFolders& folders : lists) {
    for (const fs::path& folder : folders) {
      if (std::error_code absent; is_regular_file(folder / soname, absent)) return folder / soname;
    }
  }
  return {};
}

struct DynamicSection {
  std::string soname;
  std::vector<std::string> needed;
  LibraryFolders rpath;
  LibraryFolders runpath;
};

DynamicSection read_dynamic_section(Elf* elf, const fs::path& origin) {
  DynamicSection found;
  GElf_Shdr header{};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNAMIC) continue;
    GElf_Dyn entry{};
    for (int index = 0; gelf_getdyn(elf_getdata(section, nullptr), index, &entry) != nullptr; ++index) {
      const char* text = elf_strptr(elf, header.sh_link, entry.d_un.d_val);
      if (text == nullptr) continue;
      if (entry.d_tag == DT_SONAME) found.soname = text;
      if (entry.d_tag == DT_NEEDED) found.needed.emplace_back(text);
      if (entry.d_tag == DT_RPATH) found.rpath = folders_in(text, origin);
      if (entry.d_tag == DT_RUNPATH) found.runpath = folders_in(text, origin);
    }
  }
  return found;
}

}  // namespace

std::optional<ElfFile> ElfFile::open(const fs::path& path) {
  const FileDescriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  elf_version(EV_CURRENT);
  ElfFile file;
  file.elf_ = {elf_begin(descriptor.get(), ELF_C_READ_MMAP, nullptr), elf_end};
  if (elf_kind(file.elf_.get()) != ELF_K_ELF) return std::nullopt;
  std::size_t size = 0;
  const char* bytes = elf_rawfile(file.elf_.get(), &size);
  file.bytes_ = {bytes, size};
  return file;
}

std::string ElfFile::soname() const { return read_dynamic_section(handle(), {}).soname; }

std::vector<LinkedLibrary> libraries_of(const fs::path& program, const Environment& environment) {
  const LibraryFolders given = folders_in(value_in(environment, "LD_LIBRARY_PATH"), program.parent_path());
  const LibraryFolders of_system = folders_of_system();
  std::vector<LinkedLibrary> libraries;
  std::set<std::string> seen;
  // Each with the RPATH of the files that led to it, which it inherits unless it has a RUNPATH.
  for (std::deque<std::pair<fs::path, LibraryFolders>> unread{{program, {}}}; !unread.empty();
       unread.pop_front()) {
    auto& [path, rpath] = unread.front();
    const std::optional<ElfFile> file = ElfFile::open(path);
    if (!file) continue;
    const DynamicSection own = read_dynamic_section(file->handle(), canonical(path).parent_path());
    rpath.insert(rpath.begin(), own.rpath.begin(), own.rpath.end());
    for (const std::string& soname : own.needed) {
      if (!seen.insert(soname).second) continue;
      libraries.push_back({soname, first_library(soname, {own.runpath.empty() ? rpath : LibraryFolders(),
                                                          given, own.runpath, of_system})});
      unread.emplace_back(libraries.back().path, rpath);
    }
  }
  return libraries;
}

}  // namespace carpool::tool
