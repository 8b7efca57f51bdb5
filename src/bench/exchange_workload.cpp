#include "bench/exchange_workload.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>
#include <random>
#include <tuple>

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

std::vector<int> places_of(const std::vector<int>& counts) {
  std::vector<int> places(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), places.begin(), 0);
  return places;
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

}  // namespace

ExchangeWorkload::ExchangeWorkload(const World& world, Job job, Pattern pattern, std::size_t size)
    : Workload(world), job_(job), types_(world.ranks, MPI_BYTE) {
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
    counts.send_places = places_of(counts.send_counts);
    counts.receive_places = places_of(counts.receive_counts);
    counts.places_at_sender = transposed(counts.send_places, world);
    sets_.push_back(std::move(counts));
  }
  if (!world.has_memory_for(sent + received)) return;
  send_.resize(static_cast<std::size_t>(sent) / sizeof(std::uint64_t) + 1);
  receive_.resize(static_cast<std::size_t>(received) + 1);
  const auto pair_of = [this](CudaMemory::Kind kind) {
    return std::make_unique<OnDevice>(std::span(send_).size_bytes(), receive_.size(), kind);
  };
  if (job.is_on_device) on_device_ = pair_of(CudaMemory::device);
  if (job.baseline != Baseline::mpi) staged_ = pair_of(CudaMemory::pinned);
}

void ExchangeWorkload::rewrite() {
  fill(send_);
  if (on_device_) CudaMemory::copy(on_device_->send.data(), send_.data(), std::span(send_).size_bytes());
}

ExchangeWorkload::~ExchangeWorkload() {
  for (auto& [owner, request] : requests_) owner.first->Request_free(&request);
}

template <typename Functions, typename... Rest>
void ExchangeWorkload::call_one_of(const Functions& functions, int set, Rest... rest) {
  const auto& [equal, listed, typed] = functions;
  const auto& [send_counts, send_places, receive_counts, receive_places, unused] = sets_[set];
  const Operation operation = in_form(job_.operation, Form::blocking);
  if (operation == Operation::alltoall) {
    equal(from_, send_counts[0], MPI_BYTE, to_, send_counts[0], MPI_BYTE, rest...);
  } else if (operation == Operation::alltoallv) {
    listed(from_, send_counts.data(), send_places.data(), MPI_BYTE, to_, receive_counts.data(),
           receive_places.data(), MPI_BYTE, rest...);
  } else {
    typed(from_, send_counts.data(), send_places.data(), types_.data(), to_, receive_counts.data(),
          receive_places.data(), types_.data(), rest...);
  }
}

MPI_Request& ExchangeWorkload::persistent_request([[maybe_unused]] const Contender& contender,
                                                  [[maybe_unused]] int set) {
#ifdef CARPOOL_HAS_PERSISTENT
  const auto [entry, is_new] = requests_.try_emplace({&contender, set});
  if (is_new) {
    call_one_of(std::tie(contender.Alltoall_init, contender.Alltoallv_init, contender.Alltoallw_init), set,
                world().comm, MPI_INFO_NULL, &entry->second);
  }
  return entry->second;
#else
  throw Error("this MPI has no persistent collectives");
#endif
}

void ExchangeWorkload::call(const Contender& contender, int set) {
  if (staged_ && &contender == &the_mpi()) return call_by_hand(set);
  from_ = on_device_ ? on_device_->send.data() : static_cast<void*>(send_.data());
  to_ = on_device_ ? on_device_->receive.data() : static_cast<void*>(receive_.data());
  exchange(contender, set);
}

void ExchangeWorkload::call_by_hand(int set) {
  const bool is_by_peer = job_.baseline == Baseline::copy_a_peer;
  const auto copy = [&](const CudaMemory& to, const CudaMemory& from, const std::vector<int>& counts,
                        const std::vector<int>& places) {
    if (!is_by_peer) CudaMemory::copy(to.data(), from.data(), places.back() + counts.back());
    for (std::size_t peer = 0; is_by_peer && peer < counts.size(); ++peer)
      CudaMemory::copy(to.data() + places[peer], from.data() + places[peer], counts[peer]);
  };
  copy(staged_->send, on_device_->send, sets_[set].send_counts, sets_[set].send_places);
  from_ = staged_->send.data();
  to_ = staged_->receive.data();
  // A persistent request is kept by its contender, and this one has other buffers.
  static const Contender carpool_on_the_host = carpool_itself();
  exchange(is_by_peer ? the_mpi() : carpool_on_the_host, set);
  copy(on_device_->receive, staged_->receive, sets_[set].receive_counts, sets_[set].receive_places);
}

void ExchangeWorkload::exchange(const Contender& contender, int set) {
  if (form_of(job_.operation) == Form::persistent) {
    MPI_Request& request = persistent_request(contender, set);
    contender.Start(&request);
    contender.Wait(&request, MPI_STATUS_IGNORE);
  } else if (form_of(job_.operation) == Form::nonblocking) {
    MPI_Request request = MPI_REQUEST_NULL;
    call_one_of(std::tie(contender.Ialltoall, contender.Ialltoallv, contender.Ialltoallw), set, world().comm,
                &request);
    contender.Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Comm comm = world().comm;
    if (job_.setting == Job::on_a_new_communicator) contender.Comm_dup(world().comm, &comm);
    call_one_of(std::tie(contender.Alltoall, contender.Alltoallv, contender.Alltoallw), set, comm);
    if (job_.setting == Job::on_a_new_communicator) contender.Comm_free(&comm);
  }
}

void ExchangeWorkload::verify(const Contender& contender, int set) const {
  if (on_device_) CudaMemory::copy(receive_.data(), on_device_->receive.data(), receive_.size());
  const CountSet& counts = sets_[set];
  for (int sender = 0; sender < world().ranks; ++sender) {
    verify_block(contender, sender, counts.places_at_sender[sender],
                 std::span(receive_).subspan(counts.receive_places[sender], counts.receive_counts[sender]));
  }
}

double ExchangeWorkload::blocks_to_other_nodes() const {
  double blocks = 0;
  for (const CountSet& counts : sets_) {
    for (int peer = 0; peer < world().ranks; ++peer) {
      if (counts.send_counts[peer] > 0 && world().node_of[peer] != world().node_of[world().rank]) ++blocks;
    }
  }
  return blocks / count_sets();
}

}  // namespace carpool::bench
