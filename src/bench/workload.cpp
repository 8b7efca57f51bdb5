#include "bench/workload.h"

#include <chrono>
#include <climits>
#include <cstring>
#include <vector>

#include "bench/exchange_workload.h"
#include "bench/meeting_workload.h"
#include "common/error.h"
#include "common/format.h"
#include "common/units.h"

namespace carpool::bench {

std::unique_ptr<Workload> Workload::make(const World& world, Job job, Pattern pattern, std::size_t size) {
  if (is_all_to_all(job.operation)) {
    auto workload = std::make_unique<ExchangeWorkload>(world, job, pattern, size);
    return workload->fits() ? std::move(workload) : nullptr;
  }
  const double bytes = static_cast<double>(size) * (MeetingWorkload::gathers(job) ? world.ranks : 1);
  if (bytes > INT_MAX || !world.has_memory_for(3 * static_cast<double>(size) + bytes)) return nullptr;
  return std::make_unique<MeetingWorkload>(world, job, size);
}

double Workload::timed_call(const Contender& contender, int set) {
  ++calls_;
  rewrite();
  const auto start = std::chrono::steady_clock::now();
  call(contender, set);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::uint64_t Workload::word(int sender, std::size_t index) const {
  return static_cast<std::uint64_t>(sender) * 0xd1342543de82ef95 + calls_ * 0xaf251af3b0f025b5 +
         index * 0x9e3779b97f4a7c15;
}

void Workload::fill(std::span<std::uint64_t> words) const {
  const std::uint64_t step = word(world_.rank, 1) - word(world_.rank, 0);
  for (std::uint64_t next = word(world_.rank, 0); std::uint64_t & place : words) {
    place = next;
    next += step;
  }
}

void Workload::verify_block(const Contender& contender, int sender, std::size_t place_at_sender,
                            std::span<const std::uint8_t> block) const {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  std::vector<std::uint64_t> words(block.size() / kWord + 2);
  for (std::size_t index = 0; index < words.size(); ++index)
    words[index] = word(sender, place_at_sender / kWord + index);
  const auto* expected = reinterpret_cast<const std::uint8_t*>(words.data()) + place_at_sender % kWord;
  if (std::memcmp(expected, block.data(), block.size()) != 0) {
    throw Error(formatted("{} gave rank {} wrong bytes from rank {}, in a block of {}", contender.name,
                          world_.rank, sender, format_bytes(block.size())));
  }
}

}  // namespace carpool::bench
