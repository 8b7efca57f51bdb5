#include "tool/report/rounds.h"

#include <algorithm>
#include <cmath>

namespace carpool::tool {

void Round::add(const RoundPart& part) {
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

void RoundJoiner::add(int rank, const RankRecord& record, CodeIndex::Translator& translator) {
  constexpr std::size_t kMostRounds = 500'000;
  level_ = std::max(level_, record.status.instance_level);
  for (const CollectiveInstance& instance : record.instances) {
    if (!is_chosen(instance.key, level_)) continue;
    Round& round = rounds_[instance.key];
    if (round.count == 0) {
      round.site = translator.site(instance.site);
      round.members = instance.members;
    }
    round.add({rank, instance.end, instance.seconds, instance.round_seconds, instance.outside_seconds,
               instance.work_seconds});
  }
  if (rounds_.size() <= kMostRounds) return;
  ++level_;
  std::erase_if(rounds_, [this](const auto& entry) { return !is_chosen(entry.first, level_); });
}

std::vector<Round> RoundJoiner::rounds(std::size_t ranks_read) const {
  std::vector<Round> whole;
  for (const auto& [key, round] : rounds_) {
    // More parts than members: two communicators had the same id.
    if (!is_chosen(key, level_) || round.count < 2 || round.count > round.members) continue;
    whole.emplace_back(round).weight =
        std::ldexp(round.count, static_cast<int>(level_)) / static_cast<double>(ranks_read);
  }
  std::sort(whole.begin(), whole.end(), [](const Round& a, const Round& b) {
    return std::tie(a.busiest.end, a.busiest.rank) < std::tie(b.busiest.end, b.busiest.rank);
  });
  return whole;
}

}  // namespace carpool::tool
