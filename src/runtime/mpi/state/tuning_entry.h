// The race of one kind of call on one communicator: who runs in it, and what a candidate means for a call.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/operation.h"
#include "common/reason.h"
#include "runtime/engine/config.h"
#include "runtime/engine/select/autotuner.h"
#include "runtime/engine/stats.h"

namespace carpool::runtime {

class MpiTeam;

// What all ranks know of a call.
struct SelectionKey {
  Operation operation;
  // Zero where the ranks' counts may differ, since no choice may then rest on them.
  std::size_t block = 0;
  // Otherwise a rank may return before others have come, and so must neither set up nor score.
  bool waits_for_all = true;
  bool is_raced = true;
  std::size_t own_largest_block = SIZE_MAX;  // This alone differs between ranks.

  // Blocks of class k have up to 2^k bytes, and more than half of that.
  std::size_t size_class() const { return block == 0 ? 0 : std::bit_width(block - 1); }
};

// The path of one call.
struct Choice {
  Reason reason_to_pass = Reason::none;
  Config config{};
  Autotuner* timing = nullptr;  // To be told when the call ends.
};

// Under `auto`: why a call should not even be tried, and the most that Carpool takes on in one that is.
Reason reason_against(const SelectionKey& key, const MpiTeam& team);
Config widest_config(const SelectionKey& key, const MpiTeam& team);

class TuningEntry {
 public:
  TuningEntry(const SelectionKey& key, MpiTeam& team);

  Choice next_call(std::size_t own_largest_block) {
    return autotuner_.take_exploit_call() ? resting_call() : next_raced_call(own_largest_block);
  }
  // For a persistent request, whose blocks stay as they were.
  Choice next_start() { return next_call(key_.own_largest_block); }
  // For a call that waits for all ranks, and so can also score a heat that it ends.
  Choice next_blocking_call(MpiTeam& team, std::size_t own_largest_block) {
    if (autotuner_.take_exploit_call()) return resting_call();
    const Choice choice = next_raced_call(own_largest_block);
    if (awaits_scores()) score(team);
    return choice;
  }

  bool awaits_scores() const { return autotuner_.awaits_scores(); }
  // Collective, and only inside a call that waits for all ranks.
  void score(MpiTeam& team);

 private:
  struct Candidate {
    Config config;
    int leaders = 0;  // On this node. Zero if there are no bundles.
  };

  static std::vector<Candidate> candidates_for(const SelectionKey& key, const MpiTeam& team);
  Choice next_raced_call(std::size_t own_largest_block);
  Choice resting_call() {
    if (autotuner_.decision().winner == Autotuner::kMpi) return {Reason::lost_race};
    stats_.saved(key_.operation, autotuner_.decision().saved_by_each_call());
    return {Reason::none, candidates_[autotuner_.decision().winner].config};
  }

  SelectionKey key_;
  int ranks_;
  Stats& stats_;
  std::vector<Candidate> candidates_;  // The MPI's comes first, and means nothing.
  Autotuner autotuner_;
};

}  // namespace carpool::runtime
