// The tables by which the loader has bound a program or library, and the means to change them.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace carpool::runtime {

class LoadedObject {
 public:
  // A word that holds the address of an MPI function.
  struct Entry {
    const char* name;
    std::uintptr_t* word;
    bool is_weak;
  };

  explicit LoadedObject(const dl_phdr_info& object)
      : path_(object.dlpi_name), base_(object.dlpi_addr), segments_(object.dlpi_phdr, object.dlpi_phnum) {}
  static std::optional<LoadedObject> holding(const void* address);
  static LoadedObject front();

  // Empty for the program.
  const char* path() const { return path_; }
  bool holds(const void* address) const {
    return segment_at(reinterpret_cast<std::uintptr_t>(address), PT_LOAD) != nullptr;
  }

  std::vector<Entry> mpi_references() const;
  // The loader passes over a symbol whose value is zero. Only for the front, which has the table that counts
  // them.
  std::vector<Entry> mpi_definitions() const;

  void write(const Entry& entry, const void* address) const;

 private:
  const ElfW(Phdr) * segment_at(std::uintptr_t address, std::uint32_t type) const;
  std::uintptr_t value_of(ElfW(Sxword) tag) const;
  template <typename Row>
  const Row* table(ElfW(Sxword) tag) const;

  const char* path_;
  std::uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
};

}  // namespace carpool::runtime
