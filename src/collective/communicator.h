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

  int rank() const { return rank_; }
  int size() const { return size_; }

  // Why every call passes through, if they do. The rest is for when they do not.
  Reason lasting_reason() const {
    // A session may outlive MPI_COMM_WORLD.
    return lasting_reason_ == Reason::none && party_->is_disbanded() ? Reason::outsiders : lasting_reason_;
  }

  // One on which errors return. Before the set-up it need not include the other members.
  MPI_Comm private_comm() const { return party_->private_comm(); }

  // Collective, and so for valid calls only: one rank alone may make an invalid one.
  // Sets up if it is time, and gives the reason if this call should pass through.
  // `equal_block_bytes` is none where the blocks may differ.
  Reason choose(std::optional<std::size_t> equal_block_bytes);

  Engine& engine() { return *engine_; }

  // After an exchange has failed half-way, its state is stale and the MPI may still write into its memory.
  // So that is never used or freed again, and later calls fail.
  void abandon() { abandoned_ = engine_.release(); }
  bool is_abandoned() const { return abandoned_ != nullptr; }

 private:
  using Recent = RecentLookups<MPI_Comm, Communicator>;

  static Communicator& look_up(Process& process, MPI_Comm comm);
  static int forget(MPI_Comm comm, int key, void* state, void* extra);

  Reason set_up();

  Process& process_;
  MPI_Comm comm_;
  int rank_;
  int size_;
  Reason lasting_reason_ = Reason::none;
  std::uint64_t warming_calls_ = 0;
  std::shared_ptr<Party> party_;
  std::unique_ptr<Engine> engine_;
  Engine* abandoned_ = nullptr;
};

}  // namespace carpool
