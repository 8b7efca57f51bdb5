// What a rank sends follows from who sends it, to whom, in which call, and where in the block. So a test
// needs no other Alltoall to know the right answer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace carpool::testing {

using Bytes = std::vector<std::byte>;

constexpr std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 31U) * 0x9e3779b97f4a7c15 + 1;
  value = (value ^ value >> 29U) * 0xd1342543de82ef95;
  return value ^ value >> 32U;
}

constexpr std::uint64_t pair_seed(std::uint64_t seed, int sender, int receiver) {
  return mix(mix(mix(seed) + static_cast<std::uint64_t>(sender)) + static_cast<std::uint64_t>(receiver));
}

inline Bytes payload(std::uint64_t seed, int sender, int receiver, std::size_t bytes) {
  Bytes block(bytes);
  std::uint64_t state = pair_seed(seed, sender, receiver);
  for (std::byte& byte : block) {
    state = state * 0xd1342543de82ef95 + 1;
    byte = static_cast<std::byte>(state >> 56U);
  }
  return block;
}

enum class Spread : std::uint8_t { equal, mixed, sparse, one_silent_rank };

// The sizes of one call's blocks, in any unit.
struct Sizes {
  Spread spread = Spread::equal;
  std::size_t largest = 0;
  std::uint64_t seed = 0;
  bool in_place = false;

  std::size_t of(int sender, int receiver) const {
    const std::uint64_t draw = in_place
                                   ? pair_seed(~seed, std::min(sender, receiver), std::max(sender, receiver))
                                   : pair_seed(~seed, sender, receiver);
    // Every magnitude is about equally likely, so that one call uses all protocols.
    const std::size_t any = (draw >> 16U) % ((largest >> draw % 12) + 1);
    switch (spread) {
      case Spread::equal: return largest;
      case Spread::mixed: return any;
      case Spread::sparse: return (draw >> 8U) % 5 == 0 ? any : 0;
      case Spread::one_silent_rank: return sender == 1 || receiver == 1 ? 0 : largest;
    }
    return 0;
  }
};

}  // namespace carpool::testing
