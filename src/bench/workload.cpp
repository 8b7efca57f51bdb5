#include "bench/workload.h"

#include <chrono>
#include <cstring>
#include <vector>

#include "common/error.h"
#include "common/format.h"
#include "common/units.h"

namespace carpool::bench {

double Workload::timed_call(const Implementation& impl, int set) {
  ++calls_;
  rewrite();
  const auto start = std::chrono::steady_clock::now();
  call(impl, set);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::uint64_t Workload::word(int sender, std::size_t index) const {
  return static_cast<std::uint64_t>(sender) * 0xd1342543de82ef95 + calls_ * 0xaf251af3b0f025b5 +
         index * 0x9e3779b97f4a7c15;
}

void Workload::fill(std::span<std::uint64_t> words) const {
  const std::uint64_t step = word(world_.rank, 1) - word(world_.rank, 0);
  for (std::uint64_t next = word(world_.rank, 0); std::uint64_t & value : words) {
    value = next;
    next += step;
  }
}

void Workload::verify_block(const Implementation& impl, int sender, std::size_t offset_at_sender,
                            std::span<const std::uint8_t> block) const {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  std::vector<std::uint64_t> words(block.size() / kWord + 2);
  for (std::size_t index = 0; index < words.size(); ++index)
    words[index] = word(sender, offset_at_sender / kWord + index);
  const auto* expected = reinterpret_cast<const std::uint8_t*>(words.data()) + offset_at_sender % kWord;
  if (std::memcmp(expected, block.data(), block.size()) != 0) {
    throw Error(formatted("{} gave rank {} wrong bytes from rank {}, in a block of {}", impl.name,
                          world_.rank, sender, format_bytes(block.size())));
  }
}

}  // namespace carpool::bench
