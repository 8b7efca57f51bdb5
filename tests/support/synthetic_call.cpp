#include "support/synthetic_call.h"

#include <algorithm>
#include <cstring>

namespace carpool::testing {

using namespace runtime;
namespace {

std::size_t largest_of(std::span<const Block> blocks) {
  std::size_t largest = 0;
  for (const Block& block : blocks) largest = std::max(largest, block.bytes);
  return largest;
}

std::uint64_t weight_of(int peer) { return mix(static_cast<std::uint64_t>(peer)); }

// Visits each word of a block, or the part of it that lies in the range, with its offset in the range.
template <typename Visit>
void for_each_word(int sender, int receiver, std::size_t offset, std::size_t bytes, const Visit& visit) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;
  std::uint64_t word = mix(std::uint64_t(sender) << 32U | std::uint64_t(receiver)) + offset / kWord * kStep;
  std::size_t position = 0;
  if (const std::size_t skipped = offset % kWord; skipped > 0) {
    visit(position, word >> 8 * skipped, std::min(bytes, kWord - skipped));
    position = kWord - skipped;
    word += kStep;
  }
  for (; position + kWord <= bytes; position += kWord, word += kStep) visit(position, word, kWord);
  if (position < bytes) visit(position, word, bytes - position);
}

}  // namespace

SyntheticCall::SyntheticCall(int rank, std::span<const Block> sent, std::span<const Block> received,
                             bool are_equal, int loopback_ranks)
    : rank_(rank),
      ranks_(static_cast<int>(sent.size())),
      loopback_ranks_(loopback_ranks),
      send_(sent, largest_of(sent), sent_, false),
      receive_(received, largest_of(received), received_, false),
      call_(kAlltoall, send_, receive_, are_equal) {}

void SyntheticCall::fill(int peer, std::size_t offset, std::span<std::byte> bytes) const {
  for_each_word(rank_, peer, offset, bytes.size(),
                [to = bytes.data()](std::size_t position, std::uint64_t word, std::size_t length) {
                  std::memcpy(to + position, &word, length);
                });
}

void SyntheticCall::check(int peer, std::size_t offset, std::span<const std::byte> bytes) const {
  const int sender = loopback_ranks_ > 0 ? peer % loopback_ranks_ : peer;
  std::uint64_t difference = 0;
  for_each_word(sender, rank_ + peer - sender, offset, bytes.size(),
                [&](std::size_t position, std::uint64_t word, std::size_t length) {
                  std::uint64_t found = word;
                  std::memcpy(&found, bytes.data() + position, length);
                  difference |= found ^ word;
                });
  has_wrong_byte_ |= difference != 0;
  received_weight_ += weight_of(peer) * bytes.size();
}

bool SyntheticCall::is_right() const {
  std::uint64_t weight = 0;
  for (int peer = 0; peer < ranks_; ++peer) weight += weight_of(peer) * receive_.bytes(peer);
  return weight == received_weight_ && !has_wrong_byte_ && !call_.truncated;
}

void SyntheticCall::Access::read(int peer, std::size_t offset, std::span<std::byte> to) const {
  owner_.fill(peer, offset, to);
  owner_.have_copied(to.size(), true);
}

void SyntheticCall::Access::write(int peer, std::size_t offset, std::span<const std::byte> from) const {
  owner_.check(peer, offset, from);
  owner_.have_copied(from.size(), false);
}

std::optional<Message> SyntheticCall::Access::acquire(int peer) const {
  Bytes& block = acquired_[peer] = Bytes((are_sent_ ? owner_.send_ : owner_.receive_).bytes(peer));
  if (are_sent_) owner_.fill(peer, 0, block);
  return Message::of(block);
}

void SyntheticCall::Access::release(int peer, std::size_t moved_bytes) const {
  if (!are_sent_) owner_.check(peer, 0, std::span(acquired_.at(peer)).first(moved_bytes));
  acquired_.erase(peer);
}

}  // namespace carpool::testing
