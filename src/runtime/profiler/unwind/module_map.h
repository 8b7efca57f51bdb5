#pragma once

#include <cstdint>
#include <vector>

#include "common/profile_format/module_role.h"
#include "common/profile_format/records.h"

namespace carpool::runtime {

// Turns this process's addresses into ones that mean the same on another machine. For one thread.
class ModuleMap {
 public:
  // Cheap if nothing was loaded or unloaded. True if something was unloaded.
  bool refresh();

  // Zero outside any module's code. Only the modules that this has been asked about are listed.
  CodeAddress address_of(std::uintptr_t pc);
  const std::vector<ProgramModule>& modules() const { return listed_; }

  CodeOwner owner_of(std::uintptr_t pc);

 private:
  struct Range {
    std::uintptr_t start;
    std::uintptr_t end;
    std::uintptr_t bias;
    ProgramModule module;
    CodeOwner owner;
    std::size_t index = SIZE_MAX;
  };

  Range* range_of(std::uintptr_t pc);

  std::vector<Range> ranges_;  // By start. An unloaded one stays until another takes its place.
  std::vector<ProgramModule> listed_;
  std::uint64_t loads_ = 0;
  std::uint64_t unloads_ = 0;
};

}  // namespace carpool::runtime
