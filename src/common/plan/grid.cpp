#include "common/plan/grid.h"

#include <algorithm>
#include <cmath>

#include "common/plan/work_cost.h"

namespace carpool {
namespace {

constexpr int kFewestNodesForDistricts = 4;
// Forwarding makes every rank wait for all others, which a gain of some microseconds would not make up for.
constexpr int kFewestNodesToGain = 256;
constexpr double kLeastModelledGain = 1.25;

bool gains(const Layout& layout, const Districts& districts, std::size_t slot) {
  // Of a current fast network. The race corrects what they get wrong.
  constexpr double kTripSeconds = 3e-6;
  constexpr double kMessageSeconds = 0.5e-6;
  const double channels = std::max(kFewestChannels, layout.largest_node_size());
  const double trip = kTripSeconds / channels + kRollSeconds;
  const double handling = layout.ranks() * handling_seconds(static_cast<double>(slot));
  const double forwarded = districts.count() * (trip + kMessageSeconds) + kForwardedHandling * handling;
  return layout.nodes() >= kFewestNodesToGain &&
         layout.nodes() * trip + handling >= kLeastModelledGain * forwarded;
}

}  // namespace

Districts::Districts(const Layout& layout)
    : layout_(layout), count_(static_cast<int>(std::lround(std::sqrt(layout.nodes())))) {}

int Districts::first_node(int district) const {
  return static_cast<int>(std::int64_t{district} * layout_.nodes() / count_);
}

int Districts::of_node(int node) const {
  return static_cast<int>(((std::int64_t{node} + 1) * count_ - 1) / layout_.nodes());
}

int Districts::largest_size() const {
  int largest = 0;
  for (int district = 0; district < count_; ++district) largest = std::max(largest, size(district));
  return largest;
}

int Districts::without_counterpart(int district, int end_district) const {
  const int members = size(district);
  int count = 0;
  for (int far = 0; far < end_district; ++far) count += std::max(0, size(far) - members);
  return count;
}

int Districts::rounds_of(int district) const {
  return count_ + (without_counterpart(district, count_) + size(district) - 1) / size(district);
}

std::vector<int> Districts::receivers_of(int district) const {
  const auto members = static_cast<std::size_t>(size(district));
  const auto rounds = static_cast<std::size_t>(rounds_of(district));
  std::vector<int> receivers(members * rounds, kNobody);
  std::size_t dealt = 0;
  for (int far = 0; far < count_; ++far) {
    for (std::size_t member = 0; const int rank : ranks(far)) {
      if (member < members) {
        receivers[member++ * rounds + far] = rank;
      } else {
        receivers[dealt % members * rounds + count_ + dealt / members] = rank;
        ++dealt;
      }
    }
  }
  return receivers;
}

int Districts::receivers_abroad(int agent) const {
  const int home = of_rank(agent);
  const int member = member_of(agent);
  int count = (without_counterpart(home, count_) + size(home) - 1 - member) / size(home);
  for (int far = 0; far < count_; ++far) count += far != home && member < size(far) ? 1 : 0;
  return count;
}

int Districts::agent_for(int rank, int district) const {
  const int home = of_rank(rank);
  const int member = member_of(rank);
  const int members = size(district);
  return ranks(
      district)[member < members ? member : (without_counterpart(district, home) + member) % members];
}

std::size_t largest_forwarded_slot(const Layout& layout, const BundlePlan& bundles, Staging staging,
                                   Policy forwarding) {
  if (forwarding == Policy::never || layout.nodes() < kFewestNodesForDistricts) return 0;
  const Districts districts(layout);
  std::size_t slot = std::min(kLargestSlot, staging.forwarded_messages() / districts.largest_size());
  for (int district = 0; district < districts.count(); ++district) {
    const std::size_t room = std::min(bundles.block_limit, staging.depot() / districts.size(district));
    slot = std::min(slot, room / districts.rounds_of(district));
  }
  while (slot > 0 && forwarding != Policy::always && !gains(layout, districts, slot)) --slot;
  return slot;
}

}  // namespace carpool
