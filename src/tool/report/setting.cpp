
#include "common/quoting.h"
#include "common/text.h"
#include "tool/findings/ineffective_settings.h"
#include "tool/findings/phrases.h"
#include "tool/report/diagnosis.h"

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
    std::ranges::sort(ranks);
    if (!finding.ranks || ranks.size() < finding.ranks->size()) finding.ranks = ranks;

    if (finding.evidence.size() < kMostValuesShown)
      finding.add_evidence("It is {} on {}.", say_setting_value(value), say_ranks(ranks));
  }
  finding.remedy = formatted("Give all ranks the same value: {}.", run.metadata.how_to_export(name));
  return finding;
}

}  // namespace

Findings find_bad_settings(const Run& run, const CodeIndex& code) {
  const Facts& all = run.settings;
  const RunMetadata& metadata = run.metadata;
  const bool uses_windows = std::ranges::any_of(
      run.sites, [&](const auto& site) { return code.site(site.first).operation.starts_with("win_"); });

  Findings findings;
  for (const auto& [name, value] : all) {
    RanksByValue by_value;
    for (const auto& [settings, ranks] : run.ranks_by_settings) {
      append(by_value[settings.contains(name) ? std::optional(settings.at(name)) : std::nullopt], ranks);
    }
    const bool is_on_purpose = may_differ(name) && !by_value.contains(std::nullopt);
    if (by_value.size() > 1 && !is_on_purpose && !value.starts_with('/'))
      findings.push_back(disagreement(run, name, by_value));
  }
  append(findings, ineffective_settings_in({all, metadata.mpi, metadata.is_open_mpi(), metadata.pml,
                                            metadata.libraries, metadata.unknown_settings, uses_windows}));
  // What a cut record or a missing rank saw is not known.
  const bool knows_all = std::ssize(run.ranks) == run.profile.ranks() && !run.ranks_by_settings.empty();
  const std::string unexported = knows_all ? run.metadata.unexported_settings : "";
  for (const std::string_view name : split(unexported, ' ')) {
    if (!is_variable_name(name) || all.contains(std::string(name)) || is_ignored_variable(name, "")) continue;
    findings.push_back(
        {.kind = FindingKind::setting,
         .summary = formatted("{} was not exported: the launcher has it, and no rank saw it.", name),
         .remedy = formatted("Pass it on: {}.", run.metadata.how_to_export(name))});
  }
  return findings;
}

}  // namespace carpool::tool
