// The network seam on SimGrid. Each card has a full-duplex link into a core that never blocks, and flows
// share links fairly. Every rank is an actor with a core of its own, whose work is charged by the clock.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <simgrid/s4u.hpp>
#include <tuple>
#include <vector>

#include "common/machine.h"
#include "common/non_movable.h"
#include "runtime/engine/network.h"
#include "support/payload.h"

namespace carpool::testing {

using namespace runtime;

class Fabric : NonMovable {
 public:
  class Port final : public Network {
   public:
    Port(Fabric& fabric, int rank) : fabric_(fabric), rank_(rank) {}

    // A message with no address takes its time and carries nothing.
    Request send(int rank, MessageClass message_class, const Message& message) override;
    Request receive(int rank, MessageClass message_class, const Message& message) override;
    bool test(Request ticket) override { return std::erase(seen_, ticket) > 0; }
    bool has_transfers() const override { return unfinished_ > 0; }
    bool poll() override;

    // Short work adds up, and passes on the clock before anything leaves the rank.
    void work(double seconds);
    void catch_up();
    // Until a transfer has ended, or a neighbour has worked, since the last wait.
    void wait();
    void tell_neighbours();

   private:
    friend class Fabric;

    void wake();

    Fabric& fabric_;
    int rank_;
    Request tickets_ = 0;
    std::size_t unfinished_ = 0;
    std::vector<Request> ended_;
    std::vector<Request> seen_;
    double owed_seconds_ = 0;
    bool has_news_ = false;
    bool is_waiting_ = false;
    simgrid::s4u::SemaphorePtr alarm_ = simgrid::s4u::Semaphore::create(0);
  };

  Fabric(const Machine& machine, int nodes, int node_size);

  Port& port(int rank) { return ports_[rank]; }
  double copying_seconds(double bytes) const;
  std::uint64_t messages_of_busiest_node() const;

  // Each rank is an actor that does this. Gives the time at which the last has ended.
  double run(const std::function<void(int rank)>& part);

 private:
  struct Transfer {
    int sender;
    int receiver;
    Network::Request send_ticket = 0;  // Zero until it is posted.
    Network::Request receive_ticket = 0;
    Message sent{};
    Message space{};
    Bytes eager_copy{};
    bool has_arrived = false;

    bool is_eager() const;
  };
  using Shared = std::shared_ptr<Transfer>;

  struct Courier {
    Shared load;
    simgrid::s4u::SemaphorePtr call = simgrid::s4u::Semaphore::create(0);
  };

  // SimGrid's own transfers between two hosts each take a search through all that are under way.
  struct Card {
    simgrid::s4u::Host* host;
    simgrid::s4u::Mailbox* mailbox;
    std::vector<Courier*> idle_couriers{};
  };

  Shared match(int sender, int receiver, MessageClass message_class, Network::Request Transfer::*side);
  void dispatch(Shared transfer);
  void carry(Transfer& transfer);
  void finish(const Transfer& transfer);
  void end(int rank, Network::Request ticket);
  Card& card_of(int rank);

  Machine machine_;
  int node_size_;
  int cards_of_node_;
  std::vector<Card> cards_;
  std::deque<Port> ports_;
  std::map<std::tuple<int, int, MessageClass>, std::list<Shared>> unmatched_;
  std::deque<Courier> couriers_;
  std::vector<std::uint64_t> messages_;  // By node.
};

}  // namespace carpool::testing
