#include <algorithm>

#include "common/format.h"
#include "common/known_settings.h"
#include "common/quoting.h"
#include "common/text.h"
#include "tool/findings/ineffective_settings.h"
#include "tool/findings/phrases.h"
#include "tool/report/causes.h"
#include "tool/report/launchers.h"

namespace carpool::tool {
namespace {

// Scripts give each rank or node its own network card or GPU on purpose.
bool may_differ(std::string_view name) {
  return contains_any(name, {"NET_DEVICES", "_IFACE", "_NIC", "DEVICE_NAME", "_HCA", "LOCAL_RANK"});
}

using RanksByValue = std::map<std::optional<std::string>, std::vector<int>>;

Finding disagreement(const Run& run, const std::string& name, RanksByValue& by_value) {
  constexpr std::size_t kMostValuesShown = 4;
  const bool is_unset_somewhere = by_value.contains(std::nullopt);
  Finding finding{.kind = FindingKind::setting};
  finding.summary = is_unset_somewhere && by_value.size() == 2
                        ? formatted("{} was not exported to every rank.", name)
                        : formatted("{} differs between ranks.", name);
  for (auto& [value, ranks] : by_value) {
    std::sort(ranks.begin(), ranks.end());
    if (!finding.ranks || ranks.size() < finding.ranks->size()) finding.ranks = ranks;
    std::string state = "not set";
    if (value) state = is_withheld(*value) ? "set" : "'" + *value + "'";
    if (finding.evidence.size() < kMostValuesShown)
      finding.evidence.push_back(formatted("It is {} on {}.", state, say_ranks(ranks)));
  }
  finding.remedy = formatted("Give all ranks the same value: {}.", how_to_export(run, name));
  return finding;
}

}  // namespace

Findings find_bad_settings(const Run& run, const CodeIndex& code) {
  Facts all;
  for (const auto& [settings, ranks] : run.ranks_by_settings) all.insert(settings.begin(), settings.end());
  const bool uses_windows = std::any_of(run.sites.begin(), run.sites.end(), [&](const auto& site) {
    return code.site(site.first).operation.starts_with("win_");
  });

  Findings findings;
  for (const auto& [name, value] : all) {
    RanksByValue by_value;
    for (const auto& [settings, ranks] : run.ranks_by_settings) {
      std::vector<int>& group =
          by_value[settings.contains(name) ? std::optional(settings.at(name)) : std::nullopt];
      group.insert(group.end(), ranks.begin(), ranks.end());
    }
    const bool is_on_purpose = may_differ(name) && !by_value.contains(std::nullopt);
    if (by_value.size() > 1 && !is_on_purpose && !value.starts_with('/'))
      findings.push_back(disagreement(run, name, by_value));
  }
  const Findings futile =
      ineffective_settings_in({all, run.fact("mpi"), run.is_open_mpi(), run.fact("layer"),
                               run.fact("libraries"), run.fact("settings_unknown"), uses_windows});
  findings.insert(findings.end(), futile.begin(), futile.end());
  // What a cut record or a missing rank saw is not known.
  const bool knows_all = std::ssize(run.ranks) == run.profile.ranks() && !run.ranks_by_settings.empty();
  const std::string left_behind = knows_all ? run.fact("settings_left_behind") : "";
  for (const std::string_view name : split(left_behind, ' ')) {
    if (!is_variable_name(name) || all.contains(std::string(name)) || is_ignored_variable(name, "")) continue;
    findings.push_back(
        {.kind = FindingKind::setting,
         .summary = formatted("{} was not exported: the launcher has it, and no rank saw it.", name),
         .remedy = formatted("Pass it on: {}.", how_to_export(run, std::string(name)))});
  }
  return findings;
}

}  // namespace carpool::tool
