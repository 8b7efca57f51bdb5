// The orders in which an MPI joins the operands of a reduction, each as a binary tree over the ranks.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "common/plan/layout.h"

namespace carpool::runtime {

// Those of Open MPI 4.1 and 5.0. Its rings are missing, since their order depends on the element.
enum class TreeShape : std::uint8_t {
  flat,      // No tree at this level.
  doubling,  // Recursive doubling, the butterfly and Rabenseifner's algorithm.
  halving,
  linear,    // From the last rank down.
  binomial,  // Of libnbc, where the root and rank 0 change places.
  // The tuned component's. They turn with the root, which swaps its first two operands in a call in place.
  tuned_binomial,
  tuned_binary,
  tuned_chain,
};

struct Order {
  TreeShape within_nodes;
  TreeShape shape;

  constexpr bool depends_on_in_place() const {
    return within_nodes >= TreeShape::tuned_binomial || shape >= TreeShape::tuned_binomial;
  }
};

// The flat orders come first. The others are those of the han component.
inline constexpr std::array kOrders = [] {
  using enum TreeShape;
  std::array<Order, 17> orders{};
  std::size_t next = 0;
  for (const TreeShape shape :
       {doubling, halving, linear, binomial, tuned_binomial, tuned_binary, tuned_chain})
    orders.at(next++) = {flat, shape};
  for (const TreeShape within : {doubling, linear, tuned_binomial, tuned_binary, tuned_chain}) {
    for (const TreeShape among : {doubling, binomial}) orders.at(next++) = {within, among};
  }
  return orders;
}();

// A digest stands for a subtree. Reducing the ranks' digests with `join_digests` gives that of the tree.
using Digest = std::uint32_t;
Digest digest_of_rank(int rank);
Digest join_digests(Digest in, Digest inout, bool sees_operand_order);

// Vertex r is rank r, and vertex ranks + j is join j. A join comes after its operands.
class ReductionTree {
 public:
  // The operands are named as those of MPI_Reduce_local.
  struct Join {
    int in;
    int inout;
  };

  ReductionTree(Order order, const Layout& layout, int root, bool in_place);

  int ranks() const { return ranks_; }
  int vertices() const { return ranks_ + static_cast<int>(joins_.size()); }
  const Join& join_at(int vertex) const { return joins_[vertex - ranks_]; }
  Digest digest(bool sees_operand_order) const;

 private:
  // Each adds joins, and gives the vertex of their result.
  int join(int in, int inout);
  int join_all(TreeShape shape, std::vector<int> operands, int root);
  int join_in_halves(std::span<const int> operands);
  int join_by_stride(std::span<const int> operands, std::size_t first, std::size_t stride);
  int join_tuned(TreeShape shape, std::span<const int> operands, std::size_t parent);
  int join_first_child(std::span<const int> operands, std::size_t parent, int child);

  int ranks_;
  bool in_place_;
  std::vector<Join> joins_;
};

}  // namespace carpool::runtime
