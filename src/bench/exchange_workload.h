#pragma once

#include <map>
#include <utility>
#include <vector>

#include "bench/cuda_memory.h"
#include "bench/workload.h"

namespace carpool::bench {

// An all-to-all call of any form. The nonblocking and persistent ones are waited for at once.
class ExchangeWorkload final : public Workload {
 public:
  ExchangeWorkload(const World& world, Job job, Pattern pattern, std::size_t size);
  ~ExchangeWorkload() override;

  // Nothing else works unless it does.
  bool fits() const { return !send_.empty(); }

  int count_sets() const override { return static_cast<int>(sets_.size()); }
  double blocks_to_other_nodes() const override;
  void verify(const Contender& contender, int set) const override;

 private:
  struct CountSet {
    std::vector<int> send_counts;
    std::vector<int> send_places;
    std::vector<int> receive_counts;
    std::vector<int> receive_places;
    std::vector<int> places_at_sender;
  };

  void rewrite() override;
  void call(const Contender& contender, int set) override;
  void call_by_hand(int set);
  void exchange(const Contender& contender, int set);
  // Calls one of the three functions of a form.
  template <typename Functions, typename... Rest>
  void call_one_of(const Functions& functions, int set, Rest... rest);
  MPI_Request& persistent_request(const Contender& contender, int set);

  Job job_;
  std::vector<CountSet> sets_;
  std::vector<MPI_Datatype> types_;
  std::vector<std::uint64_t> send_;
  mutable std::vector<std::uint8_t> receive_;
  // On a GPU the two above hold copies, and `staged_` those that a baseline makes by hand.
  struct OnDevice {
    OnDevice(std::size_t sent, std::size_t received, CudaMemory::Kind kind)
        : send(sent, kind), receive(received, kind) {}

    CudaMemory send;
    CudaMemory receive;
  };
  std::unique_ptr<OnDevice> on_device_;
  std::unique_ptr<OnDevice> staged_;
  const void* from_ = nullptr;
  void* to_ = nullptr;
  std::map<std::pair<const Contender*, int>, MPI_Request> requests_;
};

}  // namespace carpool::bench
