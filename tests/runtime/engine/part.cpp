#include "runtime/engine/part.h"

#include <gtest/gtest.h>

#include <array>
#include <mutex>

namespace carpool::testing {

using namespace runtime;

Part::Part(const Order& order, int rank, const Layout& layout)
    : order_(order),
      rank_(rank),
      ranks_(layout.ranks()),
      layout_(layout),
      send_(sent(), is_plain(0)),
      receive_(before_the_call(), is_plain(1)),
      call_{(in_place() ? receive_ : send_).buffer(), receive_.buffer(), order.is_alltoall} {
  call_.config = order.config;
}

void Part::combine(const std::byte* earlier, std::span<std::byte> later) const {
  const auto number = [](std::byte byte) { return static_cast<unsigned>(byte); };
  for (std::size_t index = 0; index < later.size(); index += 2) {
    const unsigned factor = number(earlier[index]) | 1U;
    later[index + 1] = static_cast<std::byte>(factor * number(later[index + 1]) + number(earlier[index + 1]));
    later[index] = static_cast<std::byte>(factor * (number(later[index]) | 1U));
  }
}

Bytes Part::block(int sender, int receiver) const {
  const Sizes& sizes = order_.sizes;
  if (!order_.meeting) return payload(sizes.seed, sender, receiver, sizes.of(sender, receiver));
  return payload(sizes.seed, sender, 0,
                 order_.meeting == Agenda::gather ? sizes.of(sender, 0) : sizes.largest / 2 * 2 + 2);
}

std::vector<Bytes> Part::sent() const {
  std::vector<Bytes> blocks(order_.meeting ? 1 : ranks_);
  for (int peer = 0; Bytes & bytes : blocks) bytes = block(rank_, peer++);
  return blocks;
}

std::vector<Bytes> Part::expected() const {
  if (order_.meeting == Agenda::barrier) return {};
  if (order_.meeting == Agenda::broadcast) return {block(root(), rank_)};
  std::vector<Bytes> blocks(ranks_);
  for (int peer = 0; Bytes & bytes : blocks) bytes = block(peer++, rank_);
  if (order_.meeting != Agenda::reduction) return blocks;
  Bytes result;
  for (int node = 0; node < layout_.nodes(); ++node) {
    for (const int rank : layout_.members(node)) {
      if (!result.empty()) combine(result.data(), blocks[rank]);
      result = blocks[rank];
    }
  }
  return {result};
}

std::size_t Part::room_for(int sender, std::size_t sent) const {
  if (!order_.has_wrong_counts) return sent;
  const std::uint64_t draw = pair_seed(order_.sizes.seed + 1, sender, rank_);
  if (!order_.meeting)
    return std::array<std::size_t, 6>{sent, sent, 0, 8, sent / 2, sent + 9000}.at(draw % 6);
  const bool is_odd = rank_ == ranks_ - 1 && (order_.meeting != Agenda::broadcast || rank_ != root());
  return is_odd ? sent + (draw % 2 == 0 ? 2 : 9000) : sent;
}

std::vector<Bytes> Part::before_the_call() const {
  if (in_place() && order_.meeting != Agenda::gather) {
    std::vector<Bytes> blocks = sent();
    for (int peer = 0; Bytes & bytes : blocks) bytes.resize(room_for(peer++, bytes.size()));
    return blocks;
  }
  std::vector<Bytes> blocks = expected();
  for (int peer = 0; Bytes & bytes : blocks) {
    if (peer++ != rank_ || !in_place()) bytes = Bytes(room_for(peer - 1, bytes.size()));
  }
  return blocks;
}

void Part::check_wrong_counts() const {
  if (order_.meeting && order_.meeting != Agenda::broadcast) {
    EXPECT_EQ(call_.signature, kDeclined) << "with seed " << order_.sizes.seed;
    return;
  }
  bool is_cut = false;
  for (int peer = 0; Bytes & sent : expected()) {
    const Bytes& received = receive_.block(peer++);
    is_cut |= !received.empty() && sent.size() > received.size();
    if (sent.size() > received.size() || (in_place() && !order_.meeting)) continue;
    EXPECT_TRUE(std::equal(sent.begin(), sent.end(), received.begin())) << "with seed " << order_.sizes.seed;
  }
  if (!in_place() || order_.meeting) {
    EXPECT_EQ(call_.truncated, is_cut) << "with seed " << order_.sizes.seed;
  }
}

void Part::check_and_add_to(Traffic& total) const {
  if (order_.has_wrong_counts) return check_wrong_counts();
  EXPECT_FALSE(is_refusal(call_.signature));
  EXPECT_FALSE(call_.truncated);
  for (int peer = 0; const Bytes& bytes : expected()) {
    ASSERT_TRUE(receive_.block(peer) == bytes)
        << "from " << peer << " to " << rank_ << " with seed " << order_.sizes.seed;
    ++peer;
  }
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  total += call_.traffic;
}

}  // namespace carpool::testing
