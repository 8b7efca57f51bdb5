// Finds out in which order the MPI reduces, by having it reduce digests with an operation of Carpool's. The
// result is the digest of the MPI's tree, and is compared with those of the known trees.
#pragma once

#include <compare>
#include <optional>
#include <span>

#include "common/operation.h"
#include "runtime/engine/reduce/tree.h"

namespace carpool::runtime {

class MpiTeam;

// All that the MPI's choice of an order depends on, and that all ranks know. Programs reduce in place on some
// ranks only, so that is no part of it.
struct OrderKey {
  Operation operation{};
  bool commutes = true;
  bool needs_operand_order = false;  // Otherwise it will do to know the tree.
  int root = 0;
  std::size_t elements = 0;  // In each rank's operand.
  std::size_t element_bytes = 0;
  std::uint64_t counts_digest = 0;  // Of a Reduce_scatter.

  auto operator<=>(const OrderKey&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

struct ProbedOrder {
  Order order;  // It means nothing for a scan, which must go from rank 0 upwards.
  bool has_operand_order;
};

// Collective, and only inside a call of the user's that may wait for all ranks. All get the same answer.
std::optional<ProbedOrder> probe_order(MpiTeam& team, const OrderKey& key, std::span<const int> counts);

constexpr bool is_scan(Operation operation) {
  return blocking_form(operation) == Operation::scan || blocking_form(operation) == Operation::exscan;
}

}  // namespace carpool::runtime
