// An exchange of small blocks in GPU memory whose time for each peer is that of a device operation.
#include <cmath>

#include "common/format.h"
#include "common/units.h"
#include "tool/findings/phrases.h"
#include "tool/report/causes.h"

namespace carpool::tool {

Findings find_device_copies(const Run& run, const CodeIndex& code) {
  // Aurora pays 5 us a peer and Perlmutter 20, where host buffers take 1 or 2.
  constexpr double kLeastSecondsAPeer = 3e-6;
  // With fewer, one transfer each way would look the same.
  constexpr double kFewestMembers = 4;
  Findings findings;
  for (const auto& [id, cost] : run.sites) {
    const Site& site = code.site(id);
    const CallCost& small = cost.small_on_device;
    if (!site.operation.starts_with("alltoall") || cost.members_on_device < kFewestMembers) continue;
    const double seconds = small.seconds / static_cast<double>(run.ranks.size()) * cost.own_share();
    const double a_peer = small.seconds * cost.own_share() / small.calls / (cost.members_on_device - 1);
    if (a_peer < kLeastSecondsAPeer || seconds < kWorthReporting * run.seconds) continue;

    findings.push_back(
        {.kind = FindingKind::transport,
         .summary = formatted("{} seems to pay a device copy for each peer: {}.", site.function(),
                              say_share(seconds, run.seconds)),
         .evidence = {formatted("{} has blocks of {} in {} memory, and takes {} for each of {} peers.",
                                code.call_at(id), format_bytes(std::llround(small.bytes / small.calls)),
                                name_of(cost.memory), say_seconds(a_peer),
                                say_count(cost.members_on_device - 1))},
         .remedy = run.metadata.was_accelerated()
                       ? "See with --summary whether Carpool served these calls. If it did, the "
                         "network is what is slow."
                       : "Run it with 'carpool run --policy always', which makes one copy each way for "
                         "the whole exchange.",
         .cost = seconds,
         .seconds = seconds,
         .stack = site.stack,
         .operation = site.operation,
         .pattern = "device-copies"});
  }
  return findings;
}

}  // namespace carpool::tool
