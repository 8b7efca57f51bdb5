// Hierarchical Gather and Gatherv: one rank of each node collects its small blocks, and sends them to the
// root in one message. A large block goes to the root directly. Cost: the root receives one message a node,
// and only the collectors wait. Ranks agree because each record has its block's size.
#pragma once

#include "runtime/engine/hierarchical/records.h"

namespace carpool::runtime {

inline void take_record(CollectiveArgs& call, Records records, int sender,
                        std::span<const std::byte>& space) {
  const auto [bytes, contents] = records.read(space);
  if (records.goes_directly(bytes)) call.announced.push_back({sender, bytes});
  call.deliver(sender, 0, contents);
}

inline void copy_slots_to_frame(Hierarchy& team) {
  std::size_t bytes = 0;
  for (int member = 0; member < team.node.size(); ++member) bytes += team.node.slot(member).size();
  std::byte* next = team.messages.frame().prepare(0, bytes).data();
  for (int member = 0; member < team.node.size(); ++member)
    next = std::ranges::copy(team.node.slot(member), next).out;
}

inline Steps gather(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  const Records records(team);
  const bool is_root = team.rank == call.root;
  const std::size_t bytes = is_root ? 0 : call.send.bytes(0);
  const auto write_record = [&](std::span<std::byte> space) { records.write(space, call.send, 0, bytes); };
  node.begin(call, 0, 0);
  co_await node.post(records.bytes_for(bytes), node.all(), write_record);
  const bool collects = team.rank == collector_of(team.layout, team.own_node(), call.root);
  if (collects) co_await node.fan_in(node.all());
  if (collects && !is_root) copy_slots_to_frame(team);
  for (int member = 0; is_root && member < node.size(); ++member) {
    std::span<const std::byte> slot = node.slot(member);
    take_record(call, records, team.layout.members(team.own_node())[member], slot);
  }
  node.end_round(0);

  if (!is_root) {
    if (collects) co_await team.messages.send(call, call.root);
    if (records.goes_directly(bytes)) co_await team.messages.send_block(call, call.root, 0);
    co_return;
  }
  call.copy_own_block(0, team.rank);
  for (int other = 0; other < team.layout.nodes(); ++other) {
    if (other == team.own_node()) continue;
    std::span<const std::byte> message =
        co_await team.messages.receive(call, team.layout.members(other).front());
    for (const int sender : team.layout.members(other)) take_record(call, records, sender, message);
  }
  for (const Announcement& block : call.announced)
    co_await team.messages.receive_block(call, block.peer, block.peer, block.bytes);
}

inline constexpr Algorithm kGather{.steps = gather, .largest_likely_win = 0, .suits = Records::fit};

}  // namespace carpool::runtime
