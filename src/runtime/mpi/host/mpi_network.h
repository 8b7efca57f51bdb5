#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "runtime/engine/network.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

// An MPI_Datatype is an int in MPICH and otherwise a pointer, and no valid one is zero.
using TypeBits = std::conditional_t<std::is_pointer_v<MPI_Datatype>, std::uintptr_t, unsigned>;

inline TypeHandle handle_of(MPI_Datatype type) { return TypeHandle{std::bit_cast<TypeBits>(type)}; }

inline MPI_Datatype type_of(TypeHandle handle) {
  return handle == TypeHandle::bytes ? mpi().byte
                                     : std::bit_cast<MPI_Datatype>(static_cast<TypeBits>(handle));
}

// Where a rank listens on the private communicator. Each picks its own tags, so they need no agreement.
struct Address {
  int rank;
  int first_tag;
};

// The network of one of the user's communicators, on a range of tags of a private one.
class MpiNetwork final : public Network {
 public:
  static constexpr int kTags = 5;

  MpiNetwork(MPI_Comm private_comm, std::vector<Address> addresses, int own_rank);

  Request send(int rank, MessageClass message_class, const Message& message) override;
  Request receive(int rank, MessageClass message_class, const Message& message) override;
  bool test(Request request) override;
  bool has_transfers() const override { return unfinished_ > 0; }
  bool poll() override;

  // Moves the program's transfers on. Unlike the rest, any thread may call it at any time.
  void make_progress() const;

  // Has the MPI copy within this process, since it may know memory that we must not touch.
  void copy(const Message& from, const Message& to) const;

  int rank_in_context(int rank) const { return addresses_[rank].rank; }
  // Those with whom a transfer has not ended.
  std::vector<int> awaited_peers() const;

  // Whether a message was longer than its buffer, since this was last asked.
  bool take_truncation() { return std::exchange(truncated_, false); }

 private:
  static constexpr int kCopyTag = 3;
  static constexpr int kUnusedTag = 4;

  Request new_request(int peer);
  bool reap_ended();
  void note_truncations(int result, int ended);
  void note_truncation(int error);

  MPI_Comm comm_;
  std::vector<Address> addresses_;
  Address own_;
  std::vector<MPI_Request> requests_;  // By our number for each.
  std::vector<int> peers_;
  std::vector<Request> free_requests_;
  std::vector<int> ended_;
  std::vector<MPI_Status> statuses_;
  int unfinished_ = 0;
  bool truncated_ = false;
};

}  // namespace carpool::runtime
