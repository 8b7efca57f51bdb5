#include "runtime/engine/reduce/merge.h"

#include <algorithm>

namespace carpool::runtime {

Merge::Merge(int inputs) {
  auto input = static_cast<std::size_t>(inputs - 1);
  instructions_.push_back({Action::copy_input, input, 0});
  while (input-- > 0) instructions_.push_back({Action::join_input, input, 0});
}

Merge::Merge(const ReductionTree& tree, std::span<const int> inputs, std::span<const int> outputs)
    : outputs_(outputs.size()) {
  std::vector<int> input_at(tree.vertices(), -1);
  for (int index = 0; const int vertex : inputs) input_at[vertex] = index++;
  for (std::size_t index = 0; const int vertex : outputs) evaluate(tree, input_at, vertex, index++, 0);
}

// A join overwrites its second operand, so a whole chain of them needs one place.
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the number of ranks
void Merge::evaluate(const ReductionTree& tree, std::span<const int> input_at, int vertex, std::size_t into,
                     std::size_t depth) {
  std::vector<int> operands;
  for (; input_at[vertex] < 0; vertex = tree.join_at(vertex).inout)
    operands.push_back(tree.join_at(vertex).in);
  instructions_.push_back({Action::copy_input, static_cast<std::size_t>(input_at[vertex]), into});
  for (; !operands.empty(); operands.pop_back()) {
    if (const int input = input_at[operands.back()]; input >= 0) {
      instructions_.push_back({Action::join_input, static_cast<std::size_t>(input), into});
      continue;
    }
    temporaries_ = std::max(temporaries_, depth + 1);
    evaluate(tree, input_at, operands.back(), outputs_ + depth, depth + 1);
    instructions_.push_back({Action::join_place, outputs_ + depth, into});
  }
}

}  // namespace carpool::runtime
