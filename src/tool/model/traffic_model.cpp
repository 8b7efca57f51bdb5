#include "tool/model/traffic_model.h"

#include <algorithm>
#include <vector>

namespace carpool::tool {
namespace {

std::vector<std::uint64_t> keys_in_blocks(int nodes, int node_size) {
  std::vector<std::uint64_t> keys(static_cast<std::size_t>(nodes) * node_size);
  for (std::size_t rank = 0; rank < keys.size(); ++rank) keys[rank] = rank / node_size;
  return keys;
}

}  // namespace

TrafficModel::TrafficModel(int nodes, int node_size, const Settings& settings)
    : layout_(keys_in_blocks(nodes, node_size)) {
  const Staging staging{settings.staging_bytes};
  bundles_ = plan_bundles(layout_, std::vector(layout_.ranks(), staging.first_room()), staging,
                          settings.bundle_limit);
  hierarchy_ = plan_hierarchy(layout_, staging, staging.first_room(), 0);
  slot_limit_ = largest_forwarded_slot(layout_, bundles_, staging, settings.forwarding);
}

bool TrafficModel::covers(Operation operation) {
  using enum Operation;
  return is_all_to_all(operation) || operation == allgather || operation == allgatherv ||
         operation == barrier || operation == bcast || operation == allreduce;
}

NodeCounts TrafficModel::count(Operation operation, std::size_t block_bytes) const {
  if (layout_.nodes() == 1 ||
      (block_bytes == 0 && operation != Operation::barrier && !has_sizes_by_pair(operation)))
    return {};
  if (is_all_to_all(operation)) return count_alltoall(operation, block_bytes);
  // Node 0 is the root of a broadcast. Node 1 speaks for it too, where the nodes are no power of two.
  const NodeCounts first = count_hierarchical(operation, block_bytes, 0);
  const NodeCounts second = count_hierarchical(operation, block_bytes, 1);
  return second.messages > first.messages ? second : first;
}

NodeCounts TrafficModel::count_alltoall(Operation operation, std::size_t block_bytes) const {
  const bool are_equal = !has_sizes_by_pair(operation);
  const std::size_t slot = slot_for(block_bytes, are_equal);
  const bool votes = !are_equal && slot_for(1, false) <= slot_limit_;
  const Grid grid(layout_);
  NodeCounts busiest;
  // A grid row's first nodes have the proxies with most to do, and one of the two speaks in a hierarchical
  // collective.
  for (int index = 0; index < (slot_limit_ > 0 ? 2 * grid.rows() : 1); ++index) {
    const int node = grid.first_node(index / 2) + index % 2;
    NodeCounts counts =
        slot <= slot_limit_ ? count_forwarded(slot, node) : count_steps(layout_.nodes(), block_bytes);
    // Blocks that travel directly are announced in bundles.
    if (!are_equal && !counts.is_bundled) counts.messages += count_announcements();
    const NodeCounts vote = votes ? count_hierarchical(Operation::allreduce, 1, node) : NodeCounts{};
    counts.messages += vote.messages;
    counts.bytes += vote.bytes;
    if (counts.messages > busiest.messages) busiest = counts;
  }
  return busiest;
}

std::uint64_t TrafficModel::count_announcements() const {
  const auto node_size = static_cast<std::uint64_t>(layout_.largest_node_size());
  const std::size_t rows = bundles_.record_space() /
                           record_bytes(layout_.largest_node_size(), node_size * kAnnouncementBytes, false);
  return static_cast<std::uint64_t>(layout_.nodes() - 1) * (round_up(node_size, rows) / rows);
}

NodeCounts TrafficModel::count_steps(int nodes, std::size_t block_bytes) const {
  const auto node_size = static_cast<std::uint64_t>(layout_.largest_node_size());
  const auto steps = static_cast<std::uint64_t>(nodes - 1);
  const auto channels = static_cast<std::uint64_t>(channels_of(layout_, 0));
  NodeCounts counts{steps * node_size * node_size};
  counts.bytes = static_cast<double>(counts.messages) * static_cast<double>(block_bytes);
  counts.staging_bytes = 2 * bundles_.fragment_bytes * channels;
  counts.is_bundled = block_bytes <= bundles_.block_limit;
  if (!counts.is_bundled) return counts;
  const std::size_t rows_of_fragment =
      bundles_.record_space() / record_bytes(layout_.largest_node_size(), node_size * block_bytes, true);
  const std::uint64_t fragments = round_up(node_size, rows_of_fragment) / rows_of_fragment;
  counts.messages = steps * fragments;
  counts.steps = steps;
  counts.serial_messages = round_up(steps, channels) / channels * fragments;
  return counts;
}

NodeCounts TrafficModel::count_forwarded(std::size_t slot, int node) const {
  const Grid grid(layout_);
  const int home = grid.row_of_node(node);
  const NodeRange nodes = grid.row_around(node);
  NodeCounts counts = count_steps(nodes.end - nodes.first, slot * grid.fan_out(home));
  counts.is_forwarded = true;
  for (const int proxy : layout_.members(node)) {
    const int messages = grid.remote_receivers(proxy);
    counts.messages += messages;
    counts.bytes += static_cast<double>(slot) * messages * grid.size(home);
  }
  return counts;
}

NodeCounts TrafficModel::count_hierarchical(Operation operation, std::size_t block_bytes, int node) const {
  const bool gathers = operation == Operation::allgather || operation == Operation::allgatherv;
  const std::size_t piece = gathers
                                ? hierarchy_.gather_piece(layout_, block_bytes, block_bytes * layout_.ranks())
                                : hierarchy_.slot_bytes();
  const std::size_t rounds = std::max<std::size_t>(1, round_up(block_bytes, piece) / piece);
  NodeCounts counts{
      .staging_bytes = 2 * (hierarchy_.slot_area * layout_.largest_node_size() + hierarchy_.result_area),
      .is_bundled = true};
  for (const DoublingStep& step : doubling_steps(node, layout_.nodes())) {
    if (operation == Operation::bcast ? !carries_broadcast(step.sent, step.partner, 0) : step.sent.is_empty())
      continue;
    const int blocks = gathers ? (step.sent.end - step.sent.first) * layout_.largest_node_size() : 1;
    counts.messages += rounds;
    if (operation != Operation::barrier) counts.bytes += blocks * static_cast<double>(block_bytes);
  }
  return counts;
}

}  // namespace carpool::tool
