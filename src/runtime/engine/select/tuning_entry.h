// Algorithm selection for one kind of call on one communicator: the candidates, and which of them gets a
// call.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/operation.h"
#include "common/plan/layout.h"
#include "common/reason.h"
#include "runtime/engine/algorithm.h"
#include "runtime/engine/config.h"
#include "runtime/engine/select/history.h"
#include "runtime/engine/stats.h"

namespace carpool::runtime {

// What all ranks know of a call. It is all that is built of one that passes through.
struct SelectionKey {
  const Algorithm* algorithm = nullptr;
  Operation operation{};
  // Otherwise a rank may return before others have come, and so must neither set up nor score.
  bool waits_for_all = true;
  bool is_tuned = true;
  // Zero where the ranks' counts may differ, since no choice may then rest on them.
  std::size_t block = 0;
  // These two alone differ between ranks.
  std::size_t own_largest_block = SIZE_MAX;
  int own_blocks = 0;  // Of an all-to-all: those that it sends and that are not empty.

  bool may_hand_back() const {
    return algorithm->hand_back != HandBack::nobody && form_of(operation) == Form::blocking;
  }

  // Blocks of class k have up to 2^k bytes, and more than half of that.
  std::size_t size_class() const { return block == 0 ? 0 : std::bit_width(block - 1); }

  std::size_t limit_under_auto(const TeamConfig& team) const {
    return algorithm->largest_block_under_auto != nullptr
               ? algorithm->largest_block_under_auto(team, is_tuned)
               : SIZE_MAX;
  }

  // The most that Carpool takes on under `auto`. Where no size is known to all, each rank holds its own
  // against the limit, and they hand the call back together.
  Config widest_config(const TeamConfig& team) const {
    return {.block_limit = block == 0 && may_hand_back() ? limit_under_auto(team) : SIZE_MAX};
  }
};

// The path of one call.
struct Choice {
  Reason reason_to_pass = Reason::none;
  const Config* config = &kDefaultConfig;
  Autotuner* timing = nullptr;  // To be told when the call ends.
};

class TuningEntry {
 public:
  TuningEntry(const SelectionKey& key, const TeamConfig& team, Stats& stats, TuningHistory& history);

  void inherit(const Autotuner::Decision& decision) { autotuner_.inherit(decision); }

  Choice next_call(const SelectionKey& key) {
    return autotuner_.take_exploit_call() ? exploit() : explore(key);
  }

  // For a persistent request, whose blocks stay as they were.
  Choice next_start() { return next_call(key_); }

  // For a call that waits for all ranks, and so can also score a round of trials that it ends.
  Choice next_blocking_call(const SelectionKey& key, const Autotuner::SumOverRanks& sum) {
    if (autotuner_.take_exploit_call()) return exploit();
    const Choice choice = explore(key);
    if (awaits_scores()) score(sum);
    return choice;
  }

  bool awaits_scores() const { return autotuner_.awaits_scores(); }
  // Collective, and only inside a call that waits for all ranks.
  void score(const Autotuner::SumOverRanks& sum);

 private:
  struct Candidate {
    Config config;
    int leaders = 0;  // On this node. Zero if there are no bundles.
  };

  static std::vector<Candidate> candidates_for(const SelectionKey& key, const TeamConfig& team);
  static unsigned likely_losers(const SelectionKey& key, const TeamConfig& team,
                                std::span<const Candidate> candidates);
  Choice explore(const SelectionKey& key);

  Choice exploit() {
    if (autotuner_.decision().winner == Autotuner::kMpi) return {Reason::lost_race};
    stats_.saved(key_.operation, autotuner_.decision().saved_by_each_call());
    return {Reason::none, &candidates_[autotuner_.decision().winner].config};
  }

  SelectionKey key_;
  const Layout& layout_;
  Stats& stats_;
  TuningHistory& history_;
  std::vector<Candidate> candidates_;  // The MPI's comes first, and means nothing.
  Autotuner autotuner_;
};

}  // namespace carpool::runtime
