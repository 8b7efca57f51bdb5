// Counts only the time that the calls themselves take. Waiting for others' work is no fault of their size.

#include "common/units.h"
#include "tool/findings/phrases.h"
#include "tool/report/diagnosis.h"

namespace carpool::tool {
namespace {

constexpr double kVeryManyCalls = 500;

struct SmallCalls {
  CallCost all;
  std::vector<std::pair<CallCost, SiteId>> sites;
};

CallCost small_calls_at(const SiteCost& cost, CallKind kind) {
  // These move nothing, or say nothing of a size.
  const bool is_small_without_size =
      kind == CallKind::creation || kind == CallKind::one_sided || kind == CallKind::collective;
  CallCost small;
  for (const auto& [key, part] : cost.parts) {
    if (key.first <= kLargestSmall || (key.first == kNoSize && is_small_without_size)) small += part;
  }
  small.seconds *= cost.own_share();
  return small;
}

std::string remedy_for(const Run& run, const Site& site) {
  if (site.kind == CallKind::file)
    return "Gather the pieces, and write them with one collective call and a file view.";
  if (site.operation.starts_with("win_") && site.kind == CallKind::creation)
    return "Make one large window and hand out parts of it, or attach to one from MPI_Win_create_dynamic.";
  if (site.kind == CallKind::creation) return "Make the communicator once, and keep it.";
  if ((site.operation == "alltoall" || site.operation == "alltoallv") && !run.metadata.was_accelerated())
    return "Run it with 'carpool run --policy auto', which bundles these exchanges. Or make fewer, larger "
           "calls.";
  if (site.kind == CallKind::collective || site.kind == CallKind::collective_start)
    return "Batch them: put many values into one call, and drop barriers that other collectives make "
           "needless.";
  return "Batch them: pack what goes to one peer into one message.";
}

Finding small_calls_finding(const Run& run, const CodeIndex& code, SmallCalls calls) {
  constexpr std::size_t kMostSitesShown = 3;
  std::ranges::sort(calls.sites, std::greater(), [](const auto& site) { return site.first.seconds; });
  const Site& top = code.site(calls.sites.front().second);
  const std::string what =
      formatted("{} makes {} small calls a rank:", top.function(), say_count(calls.all.calls));
  Finding finding = run.loss(FindingKind::small_messages, what, calls.all.seconds);
  finding.remedy = remedy_for(run, top);
  finding.stack = top.stack;
  finding.operation = top.operation;
  calls.sites.resize(std::min(calls.sites.size(), kMostSitesShown));
  for (const auto& [cost, site] : calls.sites) {
    const std::string size =
        cost.bytes > 0 ? " of " + format_bytes(std::llround(cost.bytes / cost.calls)) : "";
    finding.add_evidence("{}: {} calls{}, {} each.", code.call_at(site), say_count(cost.calls), size,
                         say_seconds(cost.seconds / cost.calls));
  }
  return finding;
}

}  // namespace

Findings find_small_messages(const Run& run, const CodeIndex& code) {
  std::map<std::string, SmallCalls> by_function;
  for (const auto& [site, cost] : run.sites) {
    const CallCost small = small_calls_at(cost, code.site(site).kind);
    if (small.calls == 0) continue;
    SmallCalls& calls = by_function[code.site(site).function()];
    calls.all += small;
    calls.sites.emplace_back(small, site);
  }
  // A call that takes this long is slow for some other reason than being one of many.
  constexpr double kLongestQuickCall = 5e-3;
  std::erase_if(by_function, [](const auto& entry) {
    const CallCost& all = entry.second.all;
    return all.calls < kVeryManyCalls || all.seconds > kLongestQuickCall * all.calls;
  });
  const double seconds = sum_of(by_function, [](const auto& entry) { return entry.second.all.seconds; });
  Findings findings;
  if (seconds < kWorthReporting * run.seconds) return findings;
  for (const auto& [function, calls] : by_function) {
    if (calls.all.seconds >= kNeverWorthReporting * run.seconds)
      findings.push_back(small_calls_finding(run, code, calls));
  }
  return findings;
}

}  // namespace carpool::tool
