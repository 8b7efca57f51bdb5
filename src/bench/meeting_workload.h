#pragma once

#include <vector>

#include "bench/workload.h"

namespace carpool::bench {

// A Barrier, an Allgather(v), a Bcast from each rank in turn, a sum of unsigned words, or a round of several.
class MeetingWorkload final : public Workload {
 public:
  MeetingWorkload(const World& world, Job job, std::size_t size);

  static bool gathers(Job job) {
    return job.operation == Operation::allgather || job.operation == Operation::allgatherv;
  }

  void verify(const Contender& contender, int set) const override;

 private:
  void rewrite() override { fill(send_); }
  void call(const Contender& contender, int set) override;
  void call(const Contender& contender, Operation operation);
  int root() const { return static_cast<int>(calls() % static_cast<std::uint64_t>(world().ranks)); }

  Job job_;
  int bytes_;
  std::vector<int> counts_;
  std::vector<int> places_;
  std::vector<std::uint64_t> send_;
  std::vector<std::uint64_t> sums_;
  std::vector<std::uint8_t> receive_;
};

}  // namespace carpool::bench
