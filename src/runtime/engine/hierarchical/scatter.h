// Hierarchical Scatter and Scatterv: the root sends each other node's small blocks to its leader in one
// message, and each rank takes its own from a slot. A large block comes from the root directly.
// Cost: the root sends one message a node, and waits for no reader of a small block.
// Ranks agree because each record has its block's size.
#pragma once

#include "runtime/engine/hierarchical/records.h"

namespace carpool::runtime {

// For the root: one node's records. Its own block needs none.
class ScatteredRecords {
 public:
  ScatteredRecords(const Hierarchy& team, const CollectiveArgs& call, int node)
      : records_(team), call_(call), ranks_(team.layout.members(node)) {}

  std::size_t bytes() const {
    std::size_t total = 0;
    for (const int rank : ranks_) total += records_.bytes_for(bytes_of(rank));
    return total;
  }

  void operator()(std::span<std::byte> space) const {
    for (const int rank : ranks_) records_.write(space, call_.send, rank, bytes_of(rank));
  }

 private:
  std::size_t bytes_of(int rank) const { return rank == call_.root ? 0 : call_.send.bytes(rank); }

  Records records_;
  const CollectiveArgs& call_;
  std::span<const int> ranks_;
};

inline Steps scatter(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  const Records records(team);
  const int source = team.layout.local_rank_of(collector_of(team.layout, team.own_node(), call.root));
  const NodeLevel::Members only_source{source, source + 1};
  node.begin(call, 0, 0);
  if (team.rank == call.root) {
    for (int other = 0; other < team.layout.nodes(); ++other) {
      if (other == team.own_node()) continue;
      const ScatteredRecords theirs(team, call, other);
      theirs(team.messages.frame().prepare(0, theirs.bytes()));
      co_await team.messages.send(call, team.layout.members(other).front());
    }
    const ScatteredRecords ours(team, call, team.own_node());
    co_await node.post(ours.bytes(), only_source, ours);
    node.end_round(0);
    call.copy_own_block(team.rank, 0);
    for (int rank = 0; rank < team.layout.ranks(); ++rank) {
      if (rank != team.rank && records.goes_directly(call.send.bytes(rank)))
        co_await team.messages.send_block(call, rank, rank);
    }
    co_return;
  }
  if (node.local_rank() == source) {
    const std::span<const std::byte> message = co_await team.messages.receive(call, call.root);
    const auto copy = [&](std::span<std::byte> space) { std::ranges::copy(message, space.begin()); };
    co_await node.post(message.size(), only_source, copy);
  }
  std::span<const std::byte> slot = co_await node.read_slot(source);
  for (int member = 0; member < node.local_rank(); ++member) records.read(slot);
  const Records::Record own = records.read(slot);
  call.deliver(0, 0, own.contents);
  node.end_round(0);
  if (records.goes_directly(own.block_bytes))
    co_await team.messages.receive_block(call, call.root, 0, own.block_bytes);
}

inline constexpr Algorithm kScatter{.steps = scatter, .largest_likely_win = 0, .suits = Records::fit};

}  // namespace carpool::runtime
