// Two-hop all-to-all of tiny blocks among very many nodes, on the 2D grid of common/plan/grid.h. An
// all-to-all within each row fills the proxies' transit buffers. Each proxy then sends one message to each of
// its receivers.
// Cost: about sqrt(nodes) steps a node and as many messages a rank, and three copies a byte.
// Ranks agree because all know the size of equal blocks. Otherwise an Allreduce first finds the largest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/engine/alltoall/alltoall.h"
#include "runtime/engine/alltoall/transit_buffer.h"
#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

class Forwarding final : public Task {
 public:
  Forwarding(const TeamConfig& team_config, const Settings& settings, AlltoallTask& alltoall,
             Hierarchy& hierarchy);

  // The same on all ranks.
  bool may_take(const CollectiveArgs& call) const;

  void start(CollectiveArgs& call);
  Progress advance() override;
  Event awaited_event() const override;

 private:
  enum class Stage : std::uint8_t { finding_largest, not_forwarded, gathering, forwarding };

  struct Send {
    int receiver;
    std::size_t index;
  };
  struct Receive {
    Network::Request request;
    int row;
    std::byte* slots;
  };

  std::size_t slot_limit(const CollectiveArgs& call) const;

  void start_with_largest(std::size_t largest_block);
  void start_forwarding();
  bool send();
  bool receive();

  const TeamConfig& team_config_;
  AlltoallTask& alltoall_;
  Hierarchy& hierarchy_;
  Network& network_;
  std::size_t in_flight_;
  std::size_t receive_limit_;
  Grid grid_;
  int own_row_;
  TransitBuffer transit_;
  // Step s sends s rows up and receives from s rows down, so the earliest step is posted at both ends.
  std::vector<Send> sends_;
  std::vector<int> proxies_;  // By row.

  CollectiveArgs* call_ = nullptr;
  Stage stage_ = Stage::finding_largest;
  std::optional<CollectiveArgs> inner_call_;
  std::byte largest_block_{};
  Block largest_operand_{reinterpret_cast<std::uintptr_t>(&largest_block_), 1};
  Buffer largest_buffer_{largest_operand_};
  std::size_t next_send_ = 0;
  int next_step_ = 0;
  std::vector<Network::Request> sending_;
  std::vector<Receive> receiving_;
  std::vector<std::byte> receive_space_;
  std::vector<std::byte*> free_buffers_;
};

}  // namespace carpool::runtime
