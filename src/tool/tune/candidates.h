// The settings that are worth a try. They are data: candidates.json.
#pragma once

#include "tool/tune/mpi_in_use.h"

namespace carpool::tool {

struct TuneCandidate {
  // At most one of a group wins. Groups are tried in the order in which they first appear.
  std::string group;
  std::string name;
  Environment set{};
  Environment reset{};  // Only those that have been set, to undo a bad setting.
  std::map<std::string, std::vector<std::string>> unless{};  // Values beside which it has no effect.
  std::vector<MpiFamily> families{};                         // Empty for all.
  std::vector<std::string> needs{};
  MpiVersion since{};
  bool reorders_sums = false;
  std::string source{};

  bool suits(const MpiInUse& mpi, const std::set<std::string>& traits) const;
  // Empty if it would have no effect.
  Environment changes_to(const Environment& in_effect) const;
};

// Throws Error.
std::vector<TuneCandidate> parse_candidates(std::string_view text);
std::vector<TuneCandidate> built_in_candidates();

std::vector<TuneCandidate> with_effect(const std::vector<TuneCandidate>& candidates,
                                       const Environment& in_effect);
std::vector<std::string> groups_of(const std::vector<TuneCandidate>& candidates);

}  // namespace carpool::tool
