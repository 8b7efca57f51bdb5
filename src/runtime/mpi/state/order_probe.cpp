#include "runtime/mpi/state/order_probe.h"

#include <bit>
#include <cstring>

#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {
namespace {

using OrderSet = std::uint32_t;  // A bit for each of kOrders.

constexpr OrderSet kDependOnInPlace = [] {
  OrderSet set = 0;
  for (std::size_t index = 0; index < kOrders.size(); ++index)
    set |= kOrders.at(index).depends_on_in_place() ? 1U << index : 0;
  return set;
}();

// Each element starts with a digest.
Digest digest_at(const void* element) {
  Digest digest = 0;
  std::memcpy(&digest, element, sizeof digest);
  return digest;
}

template <bool SeesOperandOrder>
// NOLINTNEXTLINE(readability-non-const-parameter): the MPI gives the signature
void join_elements(void* in, void* inout, int* count, MPI_Datatype* type) {
  MPI_Count size = 0;
  mpi().Type_size_x(*type, &size);
  for (MPI_Count offset = 0; offset < *count * size; offset += size) {
    std::byte* into = static_cast<std::byte*>(inout) + offset;
    const Digest joined =
        join_digests(digest_at(static_cast<std::byte*>(in) + offset), digest_at(into), SeesOperandOrder);
    std::memcpy(into, &joined, sizeof joined);
  }
}

class Probe {
 public:
  Probe(MpiTeam& team, const OrderKey& key, std::span<const int> counts)
      : team_(team), layout_(*team.config().layout), rank_(team.config().rank()), key_(key), counts_(counts) {
    auto type = query<MPI_Datatype>(mpi().Type_contiguous, static_cast<int>(key.element_bytes), mpi().byte);
    type_ = OwnedType(type);
    check(mpi().Type_commit(&type));
  }

  // The orders that give every rank's result, if all ranks also round alike.
  OrderSet matching_orders(bool sees_operand_order, bool in_place) const {
    std::vector<std::byte> operand(key_.elements * key_.element_bytes);
    const Digest own = digest_of_rank(rank_);
    for (std::size_t offset = 0; offset < operand.size(); offset += key_.element_bytes)
      std::memcpy(&operand[offset], &own, sizeof own);
    std::vector<std::byte> result = operand;
    const OwnedOp operation(query<MPI_Op>(mpi().Op_create,
                                          sees_operand_order ? join_elements<true> : join_elements<false>,
                                          key_.commutes ? 1 : 0));
    const bool has_result_buffer = blocking_form(key_.operation) != Operation::reduce || rank_ == key_.root;
    const std::size_t elements =
        reduce(in_place && has_result_buffer ? MPI_IN_PLACE : operand.data(), result.data(), operation.get());

    OrderSet orders =
        elements == 0 ? ~OrderSet{0} : orders_with(digest_at(result.data()), sees_operand_order, in_place);
    for (std::size_t index = 1; index < elements; ++index) {
      if (digest_at(&result[index * key_.element_bytes]) != digest_at(result.data())) orders = 0;
    }
    std::array<std::int64_t, 2> shared{orders, std::int64_t{1} << floating_point_modes()};
    team_.allreduce(shared, kCommonBits<std::int64_t>);
    return shared[1] != 0 ? static_cast<OrderSet>(shared[0]) : 0;
  }

 private:
  // Gives the number of elements in this rank's result.
  std::size_t reduce(const void* from, void* to, MPI_Op operation) const {
    const auto call = [&](auto blocking, auto nonblocking, auto count, auto... root) {
      MPI_Comm comm = team_.users_comm();
      if (form_of(key_.operation) == Form::blocking)
        return check(blocking(from, to, count, type_.get(), operation, root..., comm));
      auto request = query<MPI_Request>(nonblocking, from, to, count, type_.get(), operation, root..., comm);
      check(mpi().Wait(&request, MPI_STATUS_IGNORE));
    };
    const auto count = static_cast<int>(key_.elements);
    switch (blocking_form(key_.operation)) {
      case Operation::reduce:
        call(mpi().Reduce, mpi().Ireduce, count, key_.root);
        return rank_ == key_.root ? count : 0;
      case Operation::reduce_scatter:
        call(mpi().Reduce_scatter, mpi().Ireduce_scatter, counts_.data());
        return counts_[rank_];
      case Operation::reduce_scatter_block:
        call(mpi().Reduce_scatter_block, mpi().Ireduce_scatter_block, count / layout_.ranks());
        return count / layout_.ranks();
      case Operation::scan: call(mpi().Scan, mpi().Iscan, count); return count;
      case Operation::exscan: call(mpi().Exscan, mpi().Iexscan, count); return rank_ > 0 ? count : 0;
      default: call(mpi().Allreduce, mpi().Iallreduce, count); return count;
    }
  }

  OrderSet orders_with(Digest digest, bool sees_operand_order, bool in_place) const {
    if (is_scan(key_.operation)) {
      const int end = blocking_form(key_.operation) == Operation::scan ? rank_ + 1 : rank_;
      Digest prefix = digest_of_rank(0);
      for (int rank = 1; rank < end; ++rank)
        prefix = join_digests(prefix, digest_of_rank(rank), sees_operand_order);
      return prefix == digest ? 1 : 0;
    }
    OrderSet orders = 0;
    for (std::size_t index = 0; index < kOrders.size(); ++index) {
      if (ReductionTree(kOrders.at(index), layout_, key_.root, in_place).digest(sees_operand_order) == digest)
        orders |= 1U << index;
    }
    return orders;
  }

  MpiTeam& team_;
  const Layout& layout_;
  int rank_;
  const OrderKey& key_;
  std::span<const int> counts_;
  OwnedType type_;
};

}  // namespace

std::optional<ProbedOrder> probe_order(MpiTeam& team, const OrderKey& key, std::span<const int> counts) {
  if (key.element_bytes < sizeof(Digest)) return std::nullopt;
  const Probe probe(team, key, counts);
  const auto first_of = [](OrderSet orders) { return kOrders.at(std::countr_zero(orders)); };
  OrderSet orders = probe.matching_orders(true, false);
  if ((orders & kDependOnInPlace) != 0) orders &= probe.matching_orders(true, true);
  // Only in a Reduce does the rank whose operands change places make that join itself.
  const bool is_rooted = blocking_form(key.operation) == Operation::reduce;
  if (const OrderSet fixed = orders & ~kDependOnInPlace; fixed != 0)
    return ProbedOrder{first_of(fixed), true};
  if (orders != 0)
    return ProbedOrder{first_of(orders), is_rooted && first_of(orders).within_nodes == TreeShape::flat};
  if (!key.needs_operand_order) orders = probe.matching_orders(false, false);
  return orders != 0 ? std::optional(ProbedOrder{first_of(orders), false}) : std::nullopt;
}

}  // namespace carpool::runtime
