// An exchange of tiny blocks among very many nodes, by way of agents (common/plan/grid.h). First the district
// exchanges as if it were alone, which fills each agent's depot. Then each row of a depot is one message.
// Cost: about sqrt(nodes) trips a node and as many messages a rank, and three copies a byte.
// Ranks agree because all know the size of equal blocks. Otherwise they first find the largest in a meeting.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/engine/alltoall/alltoall.h"
#include "runtime/engine/alltoall/transit_buffer.h"
#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

class Forwarding final : public Task, Combiner {
 public:
  Forwarding(const TeamConfig& team_config, const Settings& settings, AlltoallTask& exchange,
             Meeting& meeting);

  // Alike on all ranks.
  bool may_take(const CollectiveArgs& call) const;

  void start(CollectiveArgs& call);
  Progress advance() override;
  Event awaited_event() const override;

 private:
  enum class Stage : std::uint8_t { voting, too_large, gathering, forwarding };

  struct Send {
    int receiver;
    std::size_t round;
  };
  struct Receipt {
    Network::Request ticket;
    int district;
    std::byte* slots;
  };

  void combine(const std::byte* earlier, std::span<std::byte> later) const override;
  std::size_t slot_limit(const CollectiveArgs& call) const;

  void start_vote();
  void start_moving(std::size_t largest_block);
  void start_forwarding();
  void count_inner_call();
  bool send();
  bool receive();

  const TeamConfig& team_config_;
  AlltoallTask& exchange_;
  Meeting& meeting_;
  Network& network_;
  std::size_t in_flight_;
  std::size_t landing_bytes_;
  Districts districts_;
  int home_;
  TransitBuffer transit_;
  // Step s goes s districts up and comes from s districts down, so the earliest is posted at both ends.
  std::vector<Send> sends_;
  std::vector<int> agents_;  // By district.

  CollectiveArgs* call_ = nullptr;
  Stage stage_ = Stage::voting;
  std::optional<CollectiveArgs> inner_call_;
  std::byte largest_block_{};
  Block ballot_block_{reinterpret_cast<std::uintptr_t>(&largest_block_), 1};
  Buffer ballot_{ballot_block_};
  std::size_t next_send_ = 0;
  int next_step_ = 0;
  std::vector<Network::Request> sending_;
  std::vector<Receipt> receiving_;
  std::vector<std::byte> landing_;
  std::vector<std::byte*> free_landings_;
};

}  // namespace carpool::runtime
