#include "runtime/engine/reduce/tree.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "common/hash.h"

namespace carpool::runtime {

Digest digest_of_rank(int rank) { return join_digests(static_cast<Digest>(rank), 0, true); }

Digest join_digests(Digest in, Digest inout, bool sees_operand_order) {
  if (!sees_operand_order && in > inout) std::swap(in, inout);
  return static_cast<Digest>(hash_word(hash_word(hash_word(1, in), inout), 0) >> 32U);
}

ReductionTree::ReductionTree(Order order, const Layout& layout, int root, bool in_place)
    : ranks_(layout.ranks()), in_place_(in_place) {
  joins_.reserve(ranks_ - 1);
  const bool is_flat = order.within_nodes == TreeShape::flat;
  std::vector<int> operands(is_flat ? ranks_ : layout.nodes());
  std::iota(operands.begin(), operands.end(), 0);
  for (int node = 0; !is_flat && node < layout.nodes(); ++node) {
    const std::span<const int> members = layout.members(node);
    operands[node] = join_all(order.within_nodes, {members.begin(), members.end()},
                              layout.local_rank_of(root) % layout.node_size(node));
  }
  join_all(order.shape, std::move(operands), is_flat ? root : layout.node_of(root));
}

Digest ReductionTree::digest(bool sees_operand_order) const {
  std::vector<Digest> digests;
  digests.reserve(vertices());
  for (int rank = 0; rank < ranks_; ++rank) digests.push_back(digest_of_rank(rank));
  for (const auto [in, inout] : joins_)
    digests.push_back(join_digests(digests[in], digests[inout], sees_operand_order));
  return digests.back();
}

int ReductionTree::join(int in, int inout) {
  joins_.push_back({in, inout});
  return vertices() - 1;
}

int ReductionTree::join_all(TreeShape shape, std::vector<int> operands, int root) {
  using enum TreeShape;
  if (shape == doubling || shape == halving) {
    // Operands beyond a power of two are first joined in pairs, from the front.
    const std::size_t pairs = operands.size() - std::bit_floor(operands.size());
    for (std::size_t pair = 0; pair < pairs; ++pair)
      operands[pair] = join(operands[2 * pair], operands[2 * pair + 1]);
    operands.erase(operands.begin() + static_cast<int>(pairs),
                   operands.begin() + 2 * static_cast<int>(pairs));
    return shape == doubling ? join_in_halves(operands) : join_by_stride(operands, 0, 1);
  }
  if (shape == binomial) {
    std::swap(operands.front(), operands[root]);
    return join_in_halves(operands);
  }
  if (shape != linear) std::rotate(operands.begin(), operands.begin() + root, operands.end());
  if (shape == tuned_binomial || shape == tuned_binary) return join_tuned(shape, operands, 0);
  int result = operands.back();
  for (std::size_t index = operands.size() - 1; index-- > 0;)
    result = shape == linear ? join(operands[index], result) : join_first_child(operands, index, result);
  return result;
}

// NOLINTBEGIN(misc-no-recursion): the depth is the logarithm of the number of ranks
// The first half is a power of two.
int ReductionTree::join_in_halves(std::span<const int> operands) {
  if (operands.size() == 1) return operands.front();
  const std::size_t half = std::bit_floor(operands.size() - 1);
  const int lower = join_in_halves(operands.first(half));
  return join(lower, join_in_halves(operands.subspan(half)));
}

int ReductionTree::join_by_stride(std::span<const int> operands, std::size_t first, std::size_t stride) {
  if (stride == operands.size()) return operands[first];
  const int lower = join_by_stride(operands, first, 2 * stride);
  return join(lower, join_by_stride(operands, first + stride, 2 * stride));
}

int ReductionTree::join_tuned(TreeShape shape, std::span<const int> operands, std::size_t parent) {
  const bool is_binary = shape == TreeShape::tuned_binary;
  const std::size_t nearest = is_binary ? std::bit_floor(parent + 1) : 1;
  int result = operands[parent];
  for (std::size_t distance = nearest; parent + distance < operands.size(); distance *= 2) {
    if (is_binary ? distance > 2 * nearest : (parent & distance) != 0) break;
    const int child = join_tuned(shape, operands, parent + distance);
    result = distance == nearest ? join_first_child(operands, parent, child) : join(child, result);
  }
  return result;
}

// NOLINTEND(misc-no-recursion)

int ReductionTree::join_first_child(std::span<const int> operands, std::size_t parent, int child) {
  return parent == 0 && in_place_ ? join(child, operands[parent]) : join(operands[parent], child);
}

}  // namespace carpool::runtime
