// The buffers and counts of one operation at one size. Every byte that is sent follows from its sender, its
// place and the number of the call, so the receiver can check it without trusting either contender.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/bench_request.h"
#include "bench/contenders.h"
#include "bench/world.h"

namespace carpool {

class Workload {
 public:
  // Collective.
  Workload(const World& world, Operation operation, Pattern pattern, std::size_t size);

  // False if the buffers would not fit the host's memory, or their offsets an int. Nothing else then works.
  bool fits() const { return fits_; }
  int count_sets() const { return static_cast<int>(sets_.size()); }

  // Rewrites the whole send buffer, and gives the seconds that the call itself then takes.
  double call(const Contender& contender, int set);
  // Throws Error if the last call delivered a wrong byte.
  void verify(const Contender& contender, int set) const;

  // This rank's blocks for other nodes that are not empty, a call.
  double blocks_to_other_nodes() const;

 private:
  struct CountSet {
    std::vector<int> send_counts;
    std::vector<int> send_places;
    std::vector<int> receive_counts;
    std::vector<int> receive_places;
    std::vector<int> places_at_sender;
  };

  const World& world_;
  Operation operation_;
  bool fits_ = false;
  std::vector<CountSet> sets_;
  std::vector<std::uint64_t> send_;
  std::vector<std::uint8_t> receive_;
  std::uint64_t calls_ = 0;
};

}  // namespace carpool
