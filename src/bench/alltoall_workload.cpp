// An all-to-all call of any form. The nonblocking and persistent ones are waited for at once.
#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <tuple>

#include "bench/cuda_memory.h"
#include "bench/workload.h"
#include "common/error.h"

namespace carpool::bench {
namespace {

constexpr int kSkewedSets = 16;
constexpr int kSparsePeers = 6;

std::vector<std::size_t> draw_sizes(const World& world, Pattern pattern, std::size_t mean,
                                    std::mt19937_64& random) {
  std::vector<std::size_t> sizes(world.ranks, mean);
  if (pattern == Pattern::skewed) {
    std::exponential_distribution<double> draw(1 / static_cast<double>(mean));
    for (std::size_t& size : sizes) size = static_cast<std::size_t>(std::llround(draw(random)));
  } else if (pattern == Pattern::sparse) {
    sizes.pop_back();
    std::fill(sizes.begin() + std::min(kSparsePeers, world.ranks - 1), sizes.end(), 0);
    std::shuffle(sizes.begin(), sizes.end(), random);
    sizes.insert(sizes.begin() + world.rank, 0);
  }
  return sizes;
}

std::vector<int> offsets_of(const std::vector<int>& counts) {
  std::vector<int> offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
  return offsets;
}

std::vector<int> transposed(const std::vector<int>& numbers, const World& world) {
  std::vector<int> result(numbers.size());
  the_mpi().Alltoall(numbers.data(), 1, MPI_INT, result.data(), 1, MPI_INT, world.comm);
  return result;
}

template <typename Number>
double total(const std::vector<Number>& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0.0);
}

class AlltoallWorkload final : public Workload {
 public:
  AlltoallWorkload(const World& world, BenchCase bench_case, Pattern pattern, std::size_t size)
      : Workload(world), case_(bench_case), types_(world.ranks, MPI_BYTE) {
    std::mt19937_64 random(world.rank);
    double sent = 0;
    double received = 0;
    for (int set = 0; set < (pattern == Pattern::skewed ? kSkewedSets : 1); ++set) {
      const std::vector<std::size_t> sizes = draw_sizes(world, pattern, size, random);
      sent = std::max(sent, total(sizes));
      if (world.largest(sent) > INT_MAX) return;
      CountSet counts{{sizes.begin(), sizes.end()}, {}, {}, {}, {}};
      counts.receive_counts = transposed(counts.send_counts, world);
      received = std::max(received, total(counts.receive_counts));
      if (world.largest(received) > INT_MAX) return;
      counts.send_offsets = offsets_of(counts.send_counts);
      counts.receive_offsets = offsets_of(counts.receive_counts);
      counts.offsets_at_sender = transposed(counts.send_offsets, world);
      sets_.push_back(std::move(counts));
    }
    if (!world.has_memory_for(sent + received)) return;
    send_.resize(static_cast<std::size_t>(sent) / sizeof(std::uint64_t) + 1);
    receive_.resize(static_cast<std::size_t>(received) + 1);
    const auto pair_of = [this](CudaMemory::Kind kind) {
      return std::make_unique<OnDevice>(std::span(send_).size_bytes(), receive_.size(), kind);
    };
    if (bench_case.is_on_device) on_device_ = pair_of(CudaMemory::device);
    if (bench_case.baseline != Baseline::mpi) staged_ = pair_of(CudaMemory::pinned);
  }

  ~AlltoallWorkload() override {
    for (auto& [owner, request] : requests_) owner.first->Request_free(&request);
  }

  // Nothing else works unless it does.
  bool fits() const { return !send_.empty(); }

  int count_sets() const override { return static_cast<int>(sets_.size()); }

  double blocks_to_other_nodes() const override {
    double blocks = 0;
    for (const CountSet& counts : sets_) {
      for (int peer = 0; peer < world().ranks; ++peer) {
        if (counts.send_counts[peer] > 0 && world().node_of[peer] != world().node_of[world().rank]) ++blocks;
      }
    }
    return blocks / count_sets();
  }

  void verify(const Implementation& impl, int set) const override {
    if (on_device_) CudaMemory::copy(receive_.data(), on_device_->receive.data(), receive_.size());
    const CountSet& counts = sets_[set];
    for (int sender = 0; sender < world().ranks; ++sender) {
      verify_block(
          impl, sender, counts.offsets_at_sender[sender],
          std::span(receive_).subspan(counts.receive_offsets[sender], counts.receive_counts[sender]));
    }
  }

 private:
  void rewrite() override {
    fill(send_);
    if (on_device_) CudaMemory::copy(on_device_->send.data(), send_.data(), std::span(send_).size_bytes());
  }

  void call(const Implementation& impl, int set) override {
    if (staged_ && &impl == &the_mpi()) return call_with_staging(set);
    from_ = on_device_ ? on_device_->send.data() : static_cast<void*>(send_.data());
    to_ = on_device_ ? on_device_->receive.data() : static_cast<void*>(receive_.data());
    exchange(impl, set);
  }

  void call_with_staging(int set) {
    const bool is_by_peer = case_.baseline == Baseline::copy_a_peer;
    const auto copy = [&](const CudaMemory& to, const CudaMemory& from, const std::vector<int>& counts,
                          const std::vector<int>& offsets) {
      if (!is_by_peer) CudaMemory::copy(to.data(), from.data(), offsets.back() + counts.back());
      for (std::size_t peer = 0; is_by_peer && peer < counts.size(); ++peer)
        CudaMemory::copy(to.data() + offsets[peer], from.data() + offsets[peer], counts[peer]);
    };
    copy(staged_->send, on_device_->send, sets_[set].send_counts, sets_[set].send_offsets);
    from_ = staged_->send.data();
    to_ = staged_->receive.data();
    // A persistent request is kept by its implementation, and this one has other buffers.
    static const Implementation carpool_on_the_host = carpool_itself();
    exchange(is_by_peer ? the_mpi() : carpool_on_the_host, set);
    copy(on_device_->receive, staged_->receive, sets_[set].receive_counts, sets_[set].receive_offsets);
  }

  void exchange(const Implementation& impl, int set) {
    if (form_of(case_.operation) == Form::persistent) {
      MPI_Request& request = persistent_request(impl, set);
      impl.Start(&request);
      impl.Wait(&request, MPI_STATUS_IGNORE);
    } else if (form_of(case_.operation) == Form::nonblocking) {
      MPI_Request request = MPI_REQUEST_NULL;
      call_one_of(std::tie(impl.Ialltoall, impl.Ialltoallv, impl.Ialltoallw), set, world().comm, &request);
      impl.Wait(&request, MPI_STATUS_IGNORE);
    } else {
      MPI_Comm comm = world().comm;
      if (case_.setting == BenchCase::on_a_new_communicator) impl.Comm_dup(world().comm, &comm);
      call_one_of(std::tie(impl.Alltoall, impl.Alltoallv, impl.Alltoallw), set, comm);
      if (case_.setting == BenchCase::on_a_new_communicator) impl.Comm_free(&comm);
    }
  }

  // Calls one of the three functions of a form.
  template <typename Functions, typename... Rest>
  void call_one_of(const Functions& functions, int set, Rest... rest) {
    const auto& [equal, listed, typed] = functions;
    const auto& [send_counts, send_offsets, receive_counts, receive_offsets, unused] = sets_[set];
    const Operation operation = in_form(case_.operation, Form::blocking);
    if (operation == Operation::alltoall) {
      equal(from_, send_counts[0], MPI_BYTE, to_, send_counts[0], MPI_BYTE, rest...);
    } else if (operation == Operation::alltoallv) {
      listed(from_, send_counts.data(), send_offsets.data(), MPI_BYTE, to_, receive_counts.data(),
             receive_offsets.data(), MPI_BYTE, rest...);
    } else {
      typed(from_, send_counts.data(), send_offsets.data(), types_.data(), to_, receive_counts.data(),
            receive_offsets.data(), types_.data(), rest...);
    }
  }

  MPI_Request& persistent_request([[maybe_unused]] const Implementation& impl, [[maybe_unused]] int set) {
#ifdef CARPOOL_HAS_PERSISTENT
    const auto [entry, is_new] = requests_.try_emplace({&impl, set});
    if (is_new) {
      call_one_of(std::tie(impl.Alltoall_init, impl.Alltoallv_init, impl.Alltoallw_init), set, world().comm,
                  MPI_INFO_NULL, &entry->second);
    }
    return entry->second;
#else
    throw Error("this MPI has no persistent collectives");
#endif
  }

  struct CountSet {
    std::vector<int> send_counts;
    std::vector<int> send_offsets;
    std::vector<int> receive_counts;
    std::vector<int> receive_offsets;
    std::vector<int> offsets_at_sender;
  };

  BenchCase case_;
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
  std::map<std::pair<const Implementation*, int>, MPI_Request> requests_;
};

}  // namespace

std::unique_ptr<Workload> make_alltoall_workload(const World& world, BenchCase bench_case, Pattern pattern,
                                                 std::size_t size) {
  auto workload = std::make_unique<AlltoallWorkload>(world, bench_case, pattern, size);
  return workload->fits() ? std::move(workload) : nullptr;
}

}  // namespace carpool::bench
