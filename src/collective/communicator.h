#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "collective/party.h"
#include "collective/process.h"
#include "collective/tags.h"
#include "exchange/exchange.h"
#include "host_mpi/mpi_network.h"
#include "host_mpi/recent_lookups.h"

namespace carpool {

// Carpool's state for one of the user's communicators. It hangs on an attribute, and goes with it.
// Every decision here rests on what all members know alike.
class Communicator : Pinned {
 public:
  // What a set-up has made.
  struct Engine {
    Engine(Tags& all_tags, int ranks) : tags(all_tags), send_blocks(ranks), receive_blocks(ranks) {}

    Tags::Range tags;
    std::vector<Block> send_blocks;
    std::vector<Block> receive_blocks;
    std::unique_ptr<MpiNetwork> network;
    std::unique_ptr<Exchange> exchange;
    bool saw_gpu_runtime = false;
  };

  static OwnedCommKey make_key();
  static void forget_lookups() { Recent::forget_all(); }

  static Communicator& of(Process& process, MPI_Comm comm) {
    Communicator* recent = Recent::find(comm);
    return recent != nullptr ? *recent : look_up(process, comm);
  }

  Communicator(Process& process, MPI_Comm comm);
  ~Communicator();

  // Makes this the root of a party. Collective.
  void found_party();

  int rank() const { return rank_; }
  int size() const { return size_; }

  // Local. Why the next call passes through whatever its arguments, if it does.
  Reason reason_to_pass() { return engine_ ? Reason::none : reason_before_set_up(); }
  // Only valid calls bring the set-up nearer, since an invalid one may be made by one rank alone.
  void count_warming_call() { ++warming_calls_; }

  // The rest is for calls with no reason to pass.

  MPI_Comm private_comm() const { return party_->private_comm(); }

  // Collective. Sets up if need be, and gives the reason if this call should pass through after all.
  // `equal_block_bytes` is none where the blocks may differ.
  Reason choose(std::optional<std::size_t> equal_block_bytes);

  Engine& engine() { return *engine_; }

 private:
  using Recent = RecentLookups<MPI_Comm, Communicator>;

  static Communicator& look_up(Process& process, MPI_Comm comm);
  static int forget(MPI_Comm comm, int key, void* state, void* extra);

  Reason reason_before_set_up();
  Reason set_up();

  Process& process_;
  MPI_Comm comm_;
  int rank_;
  int size_;
  Reason lasting_reason_ = Reason::none;
  std::uint64_t warming_calls_ = 0;
  std::shared_ptr<Party> founded_;
  std::shared_ptr<Party> party_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace carpool
