#include "runtime/profiler/stores/step_tracks.h"

#include <queue>
#include <set>

namespace carpool::runtime {

void StepTracks::add(Track& track, CallKind kind, const Timestamp& mark) {
  track.kind = kind;
  track.marks.push_back(mark);
  ++marks_;
  if (track.marks.size() == kMostMarksATrack) thin(track);
  if (marks_ > kMostMarks) make_room();
}

void StepTracks::thin(Track& track) {
  std::vector<Timestamp> kept;
  for (std::size_t index = 1; index < track.marks.size(); index += 2) kept.push_back(track.marks[index]);
  marks_ -= track.marks.size() - kept.size();
  track.marks = std::move(kept);
  track.stride *= 2;
}

// Of the sites that are called equally often, the report takes the last, so the others give way first.
void StepTracks::make_room() {
  constexpr double kWorthOfTheLast = 32;
  constexpr double kWorthOfCollective = 4;
  constexpr double kWorthOfMarker = 1024;
  std::priority_queue<std::pair<double, Track*>> by_waste;
  std::set<std::pair<bool, std::uint64_t>> counts_seen;
  for (auto track = tracks_.rbegin(); track != tracks_.rend(); ++track) {
    const bool is_collective =
        track->kind == CallKind::collective || track->kind == CallKind::collective_start;
    double worth = counts_seen.emplace(is_collective, track->calls).second ? kWorthOfTheLast : 1;
    if (is_collective) worth *= kWorthOfCollective;
    if (track->kind == CallKind::marker) worth = kWorthOfMarker;
    by_waste.emplace(static_cast<double>(track->marks.size()) / worth, &*track);
  }
  while (marks_ > kMostMarks * 3 / 4) {
    const auto [waste, track] = by_waste.top();
    by_waste.pop();
    thin(*track);
    by_waste.emplace(track->marks.empty() ? 0 : waste / 2, track);
  }
}

void StepTracks::copy_to(RankRecord& record) const {
  for (const Track& track : tracks_) {
    if (track.calls == 0) continue;
    record.series.push_back({track.calls, track.stride, static_cast<std::uint32_t>(record.timestamps.size()),
                             static_cast<std::uint16_t>(track.marks.size()),
                             static_cast<std::uint16_t>(&track - tracks_.data())});
    record.timestamps.insert(record.timestamps.end(), track.marks.begin(), track.marks.end());
  }
}

}  // namespace carpool::runtime
