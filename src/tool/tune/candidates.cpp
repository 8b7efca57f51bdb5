#include "tool/tune/candidates.h"

#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/format.h"
#include "common/quoting.h"
#include "common/text.h"
#include "tool/tune/built_in_candidates.h"

namespace carpool::tool {
namespace {

constexpr std::array<std::string_view, 10> kCandidateFields{
    "group", "name", "set", "reset", "unless", "for", "needs", "since", "source", "reorders_sums"};
constexpr std::array<std::string_view, 8> kCandidateNeeds{
    "ucx", "ofi", "han", "ucc", "slingshot", "no-slingshot", "carpool-fits", "carpool-loaded"};

// The name is pasted into a shell as it is.
void check_variable_name(const std::string& name) {
  if (!is_variable_name(name))
    throw Error(formatted("{} is no name for a variable", nlohmann::json(name).dump()));
}

TuneCandidate read_candidate(const nlohmann::json& entry, const Environment& sources) {
  using Names = std::vector<std::string>;
  for (const auto& field : entry.items()) parse_name(field.key(), kCandidateFields);
  TuneCandidate candidate{entry.at("group"), entry.at("name")};
  candidate.set = entry.value("set", Environment());
  candidate.reset = entry.value("reset", Environment());
  for (const auto& [name, value] : overlaid(candidate.set, candidate.reset)) check_variable_name(name);
  candidate.unless = entry.value("unless", candidate.unless);
  for (const std::string& name : entry.value("for", Names()))
    candidate.families.push_back(parse_choice<MpiFamily>(name, kMpiFamilyNames));
  for (const std::string& need : entry.value("needs", Names()))
    candidate.needs.emplace_back(kCandidateNeeds.at(parse_name(need, kCandidateNeeds)));
  candidate.since = version_in(entry.value("since", ""));
  candidate.reorders_sums = entry.value("reorders_sums", false);
  candidate.source = value_in(sources, entry.value("source", ""));
  return candidate;
}

}  // namespace

bool TuneCandidate::suits(const MpiInUse& mpi, const std::set<std::string>& traits) const {
  const auto is_met = [&](const std::string& need) {
    return mpi.parts.contains(need) || traits.contains(need);
  };
  return (families.empty() || contains(families, mpi.family)) &&
         (mpi.version.empty() || version_in(mpi.version) >= since) && std::ranges::all_of(needs, is_met);
}

Environment TuneCandidate::changes_to(const Environment& in_effect) const {
  for (const auto& [variable, values] : unless) {
    if (contains(values, value_in(in_effect, variable))) return {};
  }
  Environment changes = set;
  for (const auto& setting : reset) {
    if (in_effect.contains(setting.first)) changes.insert(setting);
  }
  std::erase_if(changes,
                [&](const auto& change) { return value_in(in_effect, change.first) == change.second; });
  return changes;
}

std::vector<TuneCandidate> parse_candidates(std::string_view text) {
  try {
    const auto json = nlohmann::json::parse(text, nullptr, true, true);
    const Environment sources = json.value("sources", Environment());
    std::vector<TuneCandidate> candidates;
    for (const auto& entry : json.at("candidates")) candidates.push_back(read_candidate(entry, sources));
    return candidates;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    throw Error(formatted("it is no list of candidates:{}", cause.substr(cause.find(']') + 1)));
  }
}

std::vector<TuneCandidate> built_in_candidates() { return parse_candidates(kBuiltInCandidates); }

std::vector<TuneCandidate> with_effect(const std::vector<TuneCandidate>& candidates,
                                       const Environment& in_effect) {
  return filtered(candidates, [&](const TuneCandidate& one) { return !one.changes_to(in_effect).empty(); });
}

std::vector<std::string> groups_of(const std::vector<TuneCandidate>& candidates) {
  std::vector<std::string> groups;
  for (const TuneCandidate& candidate : candidates) {
    if (!contains(groups, candidate.group)) groups.push_back(candidate.group);
  }
  return groups;
}

}  // namespace carpool::tool
