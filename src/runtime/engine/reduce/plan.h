// One rank's part in a reduction along a given tree. Whoever holds the operands of some ranks joins the
// largest subtrees that lie wholly among them, and passes these partial results on.
#pragma once

#include <optional>
#include <vector>

#include "runtime/engine/reduce/merge.h"
#include "runtime/engine/team_config.h"

namespace carpool::runtime {

struct ReductionPlan {
  // On a large node, the head of each group of so many ranks reduces its group first. Among 128 ranks the
  // longest path then reads 23 slots in place of 128, and a group seldom spans NUMA domains.
  static constexpr int kGroupSize = 16;

  // Carpool's own order: local ranks and then nodes, each with one partial result. With `is_rooted` only a
  // root gets the result.
  ReductionPlan(const TeamConfig& team, bool is_rooted);
  ReductionPlan(const TeamConfig& team, const ReductionTree& tree, std::optional<int> root);

  // The bytes that one round reduces, or zero if no element fits. `room` must be the least of all ranks'.
  std::size_t piece(std::size_t element) const {
    return round_down(room, room >= kCacheLine && kCacheLine % element == 0 ? kCacheLine : element);
  }

  struct Operand {
    int local_rank;
    std::size_t index;  // Among the partial results in its slot.
  };

  bool has_groups;
  std::size_t room;
  Merge of_group;
  std::vector<Operand> operands;
  Merge of_node;
  std::vector<Merge> of_steps;  // Among the leaders. Empty if each step joins two partial results.
};

}  // namespace carpool::runtime
