// The steps that all reductions share.
#pragma once

#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

// A reduction's signature has its size below this bit, and its modes from there on.
constexpr unsigned kModesShift = 24;
static_assert(kLargestReduction < 1U << kModesShift);

inline bool has_screened_value(Hierarchy& team, const CollectiveArgs& call) {
  const std::size_t bytes = call.send.bytes(0);
  if (const std::byte* values = call.send.in_one_piece(0)) return call.screen.finds_any({values, bytes});
  for (std::size_t offset = 0; offset < bytes; offset += Screen::kChunk) {
    team.buffer.resize(std::min(Screen::kChunk, bytes - offset));
    call.send.read(0, offset, team.buffer);
    if (call.screen.finds_any(team.buffer)) return true;
  }
  return false;
}

[[gnu::always_inline]] inline void begin_reduction(Hierarchy& team, CollectiveArgs& call,
                                                   const ReductionPlan& plan) {
  const std::size_t bytes = call.send.largest_block();
  // A rank that overwrites its operand cannot go back after the first round, so the others must not either.
  const bool screens_first = call.screen.width != 0 && call.overwrites_operand && bytes > plan.room;
  if (screens_first) call.declines = has_screened_value(team, call);
  const std::uint32_t modes = 2 * call.floating_point_modes + (screens_first ? 1 : 0);
  team.node.begin(call, bytes | modes << kModesShift,
                  bytes <= plan.room ? bytes : plan.piece(call.combiner->element_bytes()));
}

// Screening a piece while it is in the cache spares a pass over memory. A later round can hand the call back
// too, if the earlier ones have left the operand whole.
inline void read_operand(const NodeLevel& node, CollectiveArgs& call, std::span<std::byte> piece) {
  call.send.read(0, node.offset(), piece);
  if (call.screen.width != 0 && call.screen.finds_any(piece)) call.signature = kDeclined;
}

// Joins what the node's ranks have posted, after the fan-in.
inline void merge_slots(Hierarchy& team, const CollectiveArgs& call, const ReductionPlan& plan,
                        std::span<std::byte> partials) {
  const std::size_t piece = team.node.piece_of(call.send.largest_block());
  const auto input = [&](std::size_t operand) {
    return team.node.slot(plan.operands[operand].local_rank).data() + plan.operands[operand].index * piece;
  };
  plan.of_node.run(*call.combiner, input, partials, team.temporaries);
}

inline std::size_t largest_reduction_under_auto(const TeamConfig& team, bool is_tuned) {
  if (is_tuned) return kMostRoundsToTry * team.hierarchy.slot_bytes();
  // No autotuner corrects these two, and they must be the same in every run, or a sum's bits would vary.
  constexpr std::size_t kLargest = 64 * kKiB;
  constexpr std::size_t kMostRounds = 4;
  return std::min(kLargest, kMostRounds * std::max(team.hierarchy.usual_slot_area, kInlineBytes));
}

}  // namespace carpool::runtime
