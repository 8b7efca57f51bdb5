// Profiles store both hashes, so neither may change.
#pragma once

#include <cstdint>
#include <string_view>

namespace carpool {

// XXH3, 64 bits.
std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed = 0);

// Folds one more word into a hash, cheaply enough for every MPI call. The top bits are the best.
constexpr std::uint64_t hash_word(std::uint64_t hash, std::uint64_t word) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const std::uint64_t product = (hash ^ word) * kGoldenRatio;
  return product ^ product >> 32U;
}

}  // namespace carpool
