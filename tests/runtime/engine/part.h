#pragma once

#include <optional>

#include "common/plan/layout.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/combiner.h"
#include "runtime/engine/test_buffer.h"

namespace carpool::testing {

using namespace runtime;

// One call of all ranks: an exchange, unless it names a kind of meeting.
struct Order {
  Sizes sizes;
  Config config{};
  std::optional<Agenda::Kind> meeting{};
  bool is_alltoall = false;  // All ranks know that the blocks are equal.
  // The standard forbids it: some ranks expect other sizes than are sent. In a meeting it is the last rank.
  bool has_wrong_counts = false;
};

// One rank's part in it. Some ranks' buffers are in one piece and others' not.
class Part final : Combiner {
 public:
  Part(const Order& order, int rank, const Layout& layout);

  CollectiveArgs& call() { return call_; }
  Agenda agenda() const { return {order_.meeting.value(), root(), this}; }

  void check_and_add_to(Traffic& total) const;

 private:
  // A product of small matrices, so that any other order of the operands shows.
  void combine(const std::byte* earlier, std::span<std::byte> later) const override;

  int root() const { return static_cast<int>(order_.sizes.seed % static_cast<std::uint64_t>(ranks_)); }
  bool in_place() const { return order_.sizes.in_place || order_.meeting == Agenda::broadcast; }
  bool is_plain(int side) const { return pair_seed(order_.sizes.seed, rank_, side) % 4 != 0; }

  Bytes block(int sender, int receiver) const;
  std::size_t room_for(int sender, std::size_t sent) const;
  void check_wrong_counts() const;
  std::vector<Bytes> sent() const;
  std::vector<Bytes> expected() const;
  std::vector<Bytes> before_the_call() const;

  Order order_;
  int rank_;
  int ranks_;
  const Layout& layout_;
  TestBuffer send_;
  TestBuffer receive_;
  CollectiveArgs call_;
};

}  // namespace carpool::testing
