// When each site that might mark the program's steps was called. The report chooses among them.
#pragma once

#include <vector>

#include "common/profile_format/records.h"

namespace carpool::runtime {

class StepTracks {
 public:
  static constexpr std::size_t kMostMarksATrack = 2048;
  static constexpr std::size_t kMostMarks = 12 * 1024;

  static constexpr bool can_mark_steps(CallKind kind) {
    return kind != CallKind::start && kind != CallKind::poll && kind != CallKind::finalize;
  }

  void note(std::uint16_t site, CallKind kind, const Timestamp& mark) {
    if (site >= tracks_.size()) tracks_.resize(site + 1);
    Track& track = tracks_[site];
    if ((++track.calls & (track.stride - 1)) == 0) add(track, kind, mark);
  }

  void copy_to(RankRecord& record) const;

 private:
  struct Track {
    std::uint64_t calls = 0;
    std::uint64_t stride = 1;
    CallKind kind{};
    std::vector<Timestamp> marks;
  };

  void add(Track& track, CallKind kind, const Timestamp& mark);
  void thin(Track& track);
  void make_room();

  std::vector<Track> tracks_;
  std::size_t marks_ = 0;
};

}  // namespace carpool::runtime
