#include <cmath>

#include "tool/report/steps.h"

namespace carpool::tool {

void Superstep::add(const RankTimes& part) {
  if (count == 0 || part.work_seconds > busiest.work_seconds) busiest = part;
  if (count == 0 || part.closing_seconds < shortest_closing_seconds)
    shortest_closing_seconds = part.closing_seconds;
  ++count;
  sum.end += part.end;
  sum.closing_seconds += part.closing_seconds;
  sum.seconds += part.seconds;
  sum.outside_seconds += part.outside_seconds;
  sum.work_seconds += part.work_seconds;
}

void InstanceJoiner::add(int rank, const RankRecord& record, CodeIndex::Translator& translator) {
  constexpr std::size_t kMostSupersteps = 500'000;
  level_ = std::max(level_, record.status.instance_level);
  for (const CollectiveInstance& instance : record.instances) {
    if (!is_chosen(instance.key, level_)) continue;
    Superstep& superstep = supersteps_[instance.key];
    if (superstep.count == 0) {
      superstep.site = translator.site(instance.site);
      superstep.members = instance.members;
    }
    superstep.add({rank, instance.end, instance.seconds, instance.round_seconds, instance.outside_seconds,
                   instance.work_seconds});
  }
  if (supersteps_.size() <= kMostSupersteps) return;
  ++level_;
  std::erase_if(supersteps_, [this](const auto& entry) { return !is_chosen(entry.first, level_); });
}

std::vector<Superstep> InstanceJoiner::supersteps(std::size_t ranks_read) const {
  std::vector<Superstep> whole;
  for (const auto& [key, superstep] : supersteps_) {
    // More parts than members: two communicators had the same id.
    if (!is_chosen(key, level_) || superstep.count < 2 || superstep.count > superstep.members) continue;
    whole.emplace_back(superstep).weight =
        std::ldexp(superstep.count, static_cast<int>(level_)) / static_cast<double>(ranks_read);
  }
  std::ranges::sort(whole, {},
                    [](const Superstep& step) { return std::pair(step.busiest.end, step.busiest.rank); });
  return whole;
}

}  // namespace carpool::tool
