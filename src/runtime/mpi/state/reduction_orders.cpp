#include "runtime/mpi/state/reduction_orders.h"

#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {
namespace {

constexpr std::size_t kMostKeys = 256;

// Below this size libnbc has one tree for every Iallreduce, so that one probe at the set-up covers them all.
constexpr std::size_t kSmallIallreduceLimit = 64 * kKiB;
constexpr OrderKey kSmallIallreduce{.operation = Operation::iallreduce,
                                    .needs_operand_order = true,
                                    .elements = 1,
                                    .element_bytes = sizeof(double)};

}  // namespace

Reason ReductionOrders::answer(OrderRequest& request, bool may_wait) {
  const std::size_t element = request.key.element_bytes;
  const std::size_t bytes = request.key.elements * element;
  const bool is_small_iallreduce =
      in_form(request.key.operation, Form::nonblocking) == Operation::iallreduce &&
      form_of(request.key.operation) != Form::blocking && bytes < kSmallIallreduceLimit;
  const OrderKey& key = is_small_iallreduce ? kSmallIallreduce : request.key;
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    if (entries_.size() == kMostKeys)
      std::erase_if(entries_,
                    [this](const auto& other) { return other.second.calls < calls_before_probing_; });
    if (entries_.size() == kMostKeys) return request.reason_if_unknown;
    found = entries_.try_emplace(key).first;
  }
  Entry& entry = found->second;
  if (entry.calls < calls_before_probing_ && ++entry.calls == calls_before_probing_) {
    entry.counts.assign(request.counts.begin(), request.counts.end());
    wanted_.push_back(found);
    if (may_wait) learn();
  }
  if (!entry.is_probed) return Reason::learning_order;
  if (!entry.plan) return request.reason_if_unknown;

  request.plan = request.in_place && entry.plan_in_place ? &*entry.plan_in_place : &*entry.plan;
  const bool is_one_piece = bytes <= request.plan->room;
  const std::size_t piece = is_one_piece ? bytes : request.plan->piece(element);
  // Open MPI's vector loops and their scalar tails take the operands in opposite orders.
  request.has_operand_order =
      entry.has_operand_order && (is_one_piece || (piece % kCacheLine == 0 && !request.must_stay_whole));
  return piece > 0 && (request.has_operand_order || !key.needs_operand_order) ? Reason::none
                                                                              : request.reason_if_unknown;
}

void ReductionOrders::learn() {
  for (const Entries::iterator& entry : std::exchange(wanted_, {})) probe(entry->first, entry->second);
}

void ReductionOrders::learn_small_iallreduce() {
  Entry& entry = entries_[kSmallIallreduce];
  entry.calls = calls_before_probing_;
  probe(kSmallIallreduce, entry);
}

void ReductionOrders::probe(const OrderKey& key, Entry& entry) {
  const std::optional<ProbedOrder> probed = probe_order(team_, key, std::exchange(entry.counts, {}));
  entry.is_probed = true;
  if (!probed) return;
  entry.has_operand_order = probed->has_operand_order;
  const TeamConfig& config = team_.config();
  if (is_scan(key.operation)) {
    entry.plan.emplace(config, true);
    return;
  }
  const auto root =
      blocking_form(key.operation) == Operation::reduce ? std::optional(key.root) : std::nullopt;
  const auto plan = [&](bool in_place) {
    return ReductionPlan(config, ReductionTree(probed->order, *config.layout, key.root, in_place), root);
  };
  entry.plan = plan(false);
  if (root == config.rank() && probed->order.depends_on_in_place()) entry.plan_in_place = plan(true);
  std::array lack_of_room{-static_cast<std::int64_t>(entry.plan->room)};
  team_.allreduce(lack_of_room, kMaximum<std::int64_t>);
  entry.plan->room = static_cast<std::size_t>(-lack_of_room.front());
  if (entry.plan_in_place) entry.plan_in_place->room = entry.plan->room;
}

}  // namespace carpool::runtime
