#include "runtime/mpi/host/mpi_network.h"

#include <set>

#include "runtime/mpi/host/handles.h"
#include "runtime/mpi/host/progress_hook.h"

namespace carpool::runtime {
namespace {

// A count can pass INT_MAX only if the user made a large-count call, which the MPI then has.
int start_send(const Message& message, auto... rest) {
#if MPI_VERSION >= 4
  if (mpi().has_large_counts)
    return mpi().Isend_c(message.start, static_cast<MPI_Count>(message.count), type_of(message.type),
                         rest...);
#endif
  return mpi().Isend(message.start, static_cast<int>(message.count), type_of(message.type), rest...);
}

int start_receive(const Message& message, auto... rest) {
#if MPI_VERSION >= 4
  if (mpi().has_large_counts)
    return mpi().Irecv_c(message.start, static_cast<MPI_Count>(message.count), type_of(message.type),
                         rest...);
#endif
  return mpi().Irecv(message.start, static_cast<int>(message.count), type_of(message.type), rest...);
}

}  // namespace

MpiNetwork::MpiNetwork(MPI_Comm private_comm, std::vector<Address> addresses, int own_rank)
    : comm_(private_comm), addresses_(std::move(addresses)), own_(addresses_[own_rank]) {}

Network::Request MpiNetwork::new_request(int peer) {
  ++unfinished_;
  if (free_requests_.empty()) {
    free_requests_.push_back(static_cast<Request>(requests_.size()));
    requests_.push_back(mpi().request_null);
    peers_.resize(requests_.size());
    ended_.resize(requests_.size());
    statuses_.resize(requests_.size());
  }
  const Request request = free_requests_.back();
  free_requests_.pop_back();
  peers_[request] = peer;
  return request;
}

std::vector<int> MpiNetwork::awaited_peers() const {
  std::set<int> peers;
  for (std::size_t request = 0; request < requests_.size(); ++request) {
    if (requests_[request] != mpi().request_null) peers.insert(peers_[request]);
  }
  return {peers.begin(), peers.end()};
}

Network::Request MpiNetwork::send(int rank, MessageClass message_class, const Message& message) {
  const Request request = new_request(rank);
  const Address& to = addresses_[rank];
  check(start_send(message, to.rank, to.first_tag + static_cast<int>(message_class), comm_,
                   &requests_[request]));
  return request;
}

Network::Request MpiNetwork::receive(int rank, MessageClass message_class, const Message& message) {
  const Request request = new_request(rank);
  check(start_receive(message, addresses_[rank].rank, own_.first_tag + static_cast<int>(message_class), comm_,
                      &requests_[request]));
  return request;
}

bool MpiNetwork::test(Request request) {
  if (requests_[request] != mpi().request_null) return false;
  free_requests_.push_back(request);
  return true;
}

bool MpiNetwork::reap_ended() {
  const int before = unfinished_;
  for (MPI_Request& request : requests_) {
    if (request == mpi().request_null || !ProgressHook::has_ended(request)) continue;
    int has_ended = 0;
    note_truncation(mpi().Test(&request, &has_ended, MPI_STATUS_IGNORE));
    --unfinished_;
  }
  return unfinished_ < before;
}

bool MpiNetwork::poll() {
  if (ProgressHook::forbids_progress()) return reap_ended();
  if (unfinished_ == 0) {
    make_progress();
    return false;
  }
  int count = 0;
  const int result = mpi().Testsome(static_cast<int>(requests_.size()), requests_.data(), &count,
                                    ended_.data(), statuses_.data());
  if (result != MPI_SUCCESS) note_truncations(result, count);
  unfinished_ -= count;
  return count > 0;
}

// A probe that finds no message makes the MPI progress.
void MpiNetwork::make_progress() const {
  int found = 0;
  check(mpi().Iprobe(MPI_ANY_SOURCE, own_.first_tag + kUnusedTag, comm_, &found, MPI_STATUS_IGNORE));
}

void MpiNetwork::note_truncations(int result, int ended) {
  if (query<int>(mpi().Error_class, result) != MPI_ERR_IN_STATUS) throw MpiError(result);
  for (int index = 0; index < ended; ++index) note_truncation(statuses_[index].MPI_ERROR);
}

// The exchange can finish after a truncation, so that the other ranks do not hang. Nothing else is survived.
void MpiNetwork::note_truncation(int error) {
  if (error == MPI_SUCCESS) return;
  if (query<int>(mpi().Error_class, error) != MPI_ERR_TRUNCATE) throw MpiError(error);
  truncated_ = true;
}

void MpiNetwork::copy(const Message& from, const Message& to) const {
  const int tag = own_.first_tag + kCopyTag;
  check(mpi().Sendrecv(from.start, static_cast<int>(from.count), type_of(from.type), own_.rank, tag, to.start,
                       static_cast<int>(to.count), type_of(to.type), own_.rank, tag, comm_,
                       MPI_STATUS_IGNORE));
}

}  // namespace carpool::runtime
