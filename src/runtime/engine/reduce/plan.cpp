#include "runtime/engine/reduce/plan.h"

#include <algorithm>
#include <numeric>

namespace carpool::runtime {
namespace {

// Ranks go by their index in node-major order here, so that a group, a node and a run of nodes are ranges.
class Subtrees {
 public:
  Subtrees(const ReductionTree& tree, const Layout& layout) : spans_(tree.vertices()) {
    for (int rank = 0; rank < tree.ranks(); ++rank)
      spans_[rank] = {layout.index_of(rank), layout.index_of(rank)};
    for (int vertex = tree.ranks(); vertex < tree.vertices(); ++vertex) {
      Span& in = spans_[tree.join_at(vertex).in];
      Span& inout = spans_[tree.join_at(vertex).inout];
      spans_[vertex] = {std::min(in.lowest, inout.lowest), std::max(in.highest, inout.highest)};
      in.parent = inout.parent = vertex;
    }
  }

  // The largest that lie wholly in the range, by their lowest ranks.
  std::vector<int> within(int first, int end) const {
    const auto is_inside = [&](int vertex) {
      return vertex >= 0 && spans_[vertex].lowest >= first && spans_[vertex].highest < end;
    };
    std::vector<int> found;
    for (int vertex = 0; vertex < std::ssize(spans_); ++vertex) {
      if (is_inside(vertex) && !is_inside(spans_[vertex].parent)) found.push_back(vertex);
    }
    std::ranges::sort(found, {}, [this](int vertex) { return spans_[vertex].lowest; });
    return found;
  }

 private:
  struct Span {
    int lowest = 0;
    int highest = 0;
    int parent = -1;
  };
  std::vector<Span> spans_;
};

}  // namespace

// Only the leader can tell the others of a group's result, so groups need a result buffer.
ReductionPlan::ReductionPlan(const TeamConfig& team, bool is_rooted)
    : has_groups(!is_rooted && team.group->node_size() > 2 * kGroupSize && team.hierarchy.result_area > 0),
      room(team.hierarchy.slot_bytes()) {
  const int size = team.group->node_size();
  for (int member = 0; member < size; member += has_groups ? kGroupSize : 1) operands.push_back({member, 0});
  of_node = Merge(static_cast<int>(operands.size()));
  if (has_groups)
    of_group = Merge(std::min(kGroupSize, size - team.group->local_rank() / kGroupSize * kGroupSize));
}

ReductionPlan::ReductionPlan(const TeamConfig& team, const ReductionTree& tree, std::optional<int> root)
    : ReductionPlan(team, root.has_value()) {
  const Layout& layout = *team.layout;
  const int node = layout.node_of(team.rank());
  const std::span<const int> members = layout.members(node);
  const Subtrees subtrees(tree, layout);
  const auto of_nodes = [&](NodeRange range) {
    return subtrees.within(layout.first_index_of(range.first), layout.first_index_of(range.end));
  };

  std::vector<int> inputs(members.begin(), members.end());
  if (has_groups) {
    inputs.clear();
    operands.clear();
  }
  for (int head = 0; has_groups && head < std::ssize(members); head += kGroupSize) {
    const int size = std::min(kGroupSize, layout.node_size(node) - head);
    const int first = layout.first_index_of(node) + head;
    const std::vector<int> partials = subtrees.within(first, first + size);
    if (head == team.group->local_rank()) of_group = Merge(tree, members.subspan(head, size), partials);
    for (std::size_t index = 0; index < partials.size(); ++index) operands.push_back({head, index});
    inputs.insert(inputs.end(), partials.begin(), partials.end());
    room = std::min(room, team.hierarchy.slot_bytes() / partials.size());
  }

  const auto merge_into = [&](NodeRange range) {
    const std::vector<int> partials = of_nodes(range);
    room = std::min(room, team.hierarchy.largest_message() / partials.size());
    return Merge(tree, inputs, partials);
  };
  NodeRange held{node, node + 1};
  of_node = merge_into(held);
  if (team.rank() != (root ? collector_of(layout, node, *root) : members.front())) return;

  std::vector<DoublingStep> steps;
  if (root) list_steps_to_root(node, layout.nodes(), layout.node_of(*root), steps);
  for (const DoublingStep& step : root ? steps : doubling_steps(node, layout.nodes())) {
    Merge& merge = of_steps.emplace_back();
    if (step.received.is_empty() || step.received.has(node)) continue;
    const auto [lower, upper] =
        step.partner < node ? std::pair(step.received, held) : std::pair(held, step.received);
    inputs = of_nodes(lower);
    std::ranges::copy(of_nodes(upper), std::back_inserter(inputs));
    held = {lower.first, upper.end};
    merge = merge_into(held);
  }
}

}  // namespace carpool::runtime
