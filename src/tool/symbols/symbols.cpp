#include "tool/symbols/symbols.h"

#include "common/error.h"
#include "common/format.h"
#include "common/profile_format/module_role.h"
#include "tool/symbols/binary.h"

namespace carpool::tool {

namespace fs = std::filesystem;

Symbols::Symbols(const std::vector<fs::path>& binaries) {
  for (const fs::path& path : binaries) {
    if (fs::is_directory(path)) {
      for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
        if (auto binary = Binary::open(entry.path()))
          binaries_.try_emplace(binary->identity(), std::move(binary));
      }
      continue;
    }
    std::unique_ptr<Binary> binary = Binary::open(path);
    if (!binary) {
      throw Error(
          formatted("--binary {}: {}", path.string(),
                    fs::exists(path) ? "it is not an executable or a library" : "there is no such file"));
    }
    unmatched_[binary->identity()] = path;
    binaries_[binary->identity()] = std::move(binary);
  }
}

Symbols::~Symbols() = default;

void Symbols::learn(const SymbolTable& names) {
  names_.insert(names.begin(), names.end());
  for (const auto& [address, places] : names) packed_.insert(address.first);
}

Binary* Symbols::binary_of(const ProgramModule& module) {
  unmatched_.erase(module.identity);
  if (const auto found = binaries_.find(module.identity); found != binaries_.end())
    return found->second.get();
  if (!paths_tried_.insert(module.path + module.identity).second) return nullptr;
  std::unique_ptr<Binary> binary = Binary::open(module.path);
  if (binary && binary->identity() == module.identity) {
    problems_.erase(module.identity);
    return (binaries_[module.identity] = std::move(binary)).get();
  }
  if (owner_of_module(module.path) == CodeOwner::program && !packed_.contains(module.identity)) {
    problems_[module.identity] =
        formatted("{} {}, so its functions are given as offsets. Name the file that ran with --binary.",
                  module.path, binary ? "has been rebuilt since the run" : "is not here");
  }
  return nullptr;
}

const SourcePlaces& Symbols::places_at(const ProgramModule& module, std::uint64_t offset) {
  SourcePlaces& places = names_[{module.identity, offset}];
  const bool is_given = unmatched_.contains(module.identity);
  if (!places.empty() && !is_given) return places;
  Binary* binary = binary_of(module);
  if (binary != nullptr)
    places = binary->places_at(offset, owner_of_module(module.path) == CodeOwner::program);
  return places;
}

std::vector<std::string> Symbols::notes() const {
  std::vector<std::string> notes;
  for (const auto& [identity, problem] : problems_) notes.push_back(problem);
  for (const auto& [identity, path] : unmatched_)
    notes.push_back(formatted("{} is not a build that this profile has, and was not used.", path.string()));
  return notes;
}

}  // namespace carpool::tool
