// The race of one kind of call on one communicator: who runs in it, and what a runner means for a call.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/operation.h"
#include "runtime/engine/stats.h"
#include "runtime/engine/select/autotuner.h"
#include "common/reason.h"
#include "runtime/engine/config.h"

namespace carpool::runtime {

class Engine;

// What all ranks know of a call.
struct Subject {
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
  Variant variant{};
  Race* timing = nullptr;  // To be told when the call ends.
};

// Under `auto`: why a call should not even be tried, and the most that Carpool takes on in one that is.
Reason reason_against(const Subject& subject, const Engine& engine);
Variant widest_variant(const Subject& subject, const Engine& engine);

class Contest {
 public:
  Contest(const Subject& subject, Engine& engine);

  Choice next_call(std::size_t own_largest_block) {
    return race_.take_resting_call() ? resting_call() : next_raced_call(own_largest_block);
  }
  // For a persistent request, whose blocks stay as they were.
  Choice next_start() { return next_call(subject_.own_largest_block); }
  // For a call that waits for all ranks, and so can also score a heat that it ends.
  Choice next_blocking_call(Engine& engine, std::size_t own_largest_block) {
    if (race_.take_resting_call()) return resting_call();
    const Choice choice = next_raced_call(own_largest_block);
    if (awaits_scores()) score(engine);
    return choice;
  }

  bool awaits_scores() const { return race_.awaits_scores(); }
  // Collective, and only inside a call that waits for all ranks.
  void score(Engine& engine);

 private:
  struct Runner {
    Variant variant;
    int carriers = 0;  // On this node. Zero if there are no bundles.
  };

  static std::vector<Runner> runners_for(const Subject& subject, const Engine& engine);
  Choice next_raced_call(std::size_t own_largest_block);
  Choice resting_call() {
    if (race_.verdict().winner == Race::kMpi) return {Reason::lost_race};
    tally_.saved(subject_.operation, race_.verdict().saved_by_each_call());
    return {Reason::none, runners_[race_.verdict().winner].variant};
  }

  Subject subject_;
  int ranks_;
  Tally& tally_;
  std::vector<Runner> runners_;  // The MPI's comes first, and means nothing.
  Race race_;
};

}  // namespace carpool::runtime
