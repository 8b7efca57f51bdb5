// What a team has learnt of the MPI's orders of reduction. All ranks look the same keys up in the same order,
// and so learn them in the same call.
#pragma once

#include <map>
#include <vector>

#include "common/reason.h"
#include "runtime/engine/reduce/plan.h"
#include "runtime/mpi/state/order_probe.h"

namespace carpool::runtime {

// One call's question, and the answer.
struct OrderRequest {
  OrderKey key;
  std::span<const int> counts;  // Of a Reduce_scatter.
  bool in_place = false;
  bool must_stay_whole = false;  // Programs reduce arrays of their structs as bytes.
  Reason reason_if_unknown = Reason::floating_point;

  const ReductionPlan* plan = nullptr;
  bool has_operand_order = false;
};

class ReductionOrders {
 public:
  // A key is probed once it has come up so often.
  ReductionOrders(MpiTeam& team, int calls_before_probing)
      : team_(team), calls_before_probing_(calls_before_probing) {}

  // Unless the call may wait for all ranks, a probe is left to `learn`.
  Reason answer(OrderRequest& request, bool may_wait);

  bool wants_to_learn() const { return !wanted_.empty(); }
  // Both are collective, and wait for all ranks.
  void learn();
  void learn_small_iallreduce();

 private:
  struct Entry {
    int calls = 0;
    std::vector<int> counts;
    bool is_probed = false;
    bool has_operand_order = false;
    std::optional<ReductionPlan> plan;
    std::optional<ReductionPlan> plan_in_place;  // For a root, if it differs.
  };
  using Entries = std::map<OrderKey, Entry>;

  void probe(const OrderKey& key, Entry& entry);

  MpiTeam& team_;
  int calls_before_probing_;
  Entries entries_;
  std::vector<Entries::iterator> wanted_;
};

}  // namespace carpool::runtime
