// Network on SimGrid. Each card has a full-duplex link to a non-blocking switch, and flows share links
// fairly. Every rank is an actor with a core of its own, whose work advances the simulated clock.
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
    bool test(Request request) override { return std::erase(seen_, request) > 0; }
    bool has_transfers() const override { return unfinished_ > 0; }
    bool poll() override;

    // Short work accumulates, and advances the clock before anything leaves the rank.
    void work(double seconds);
    void catch_up();
    // Blocks unless a transfer has completed, or a neighbour has worked, since the last wait.
    void wait();
    void notify_neighbours();

   private:
    friend class Fabric;

    void wake();

    Fabric& fabric_;
    int rank_;
    Request last_request_ = 0;
    std::size_t unfinished_ = 0;
    std::vector<Request> ended_;
    std::vector<Request> seen_;
    double owed_seconds_ = 0;
    bool has_event_ = false;
    bool is_waiting_ = false;
    simgrid::s4u::SemaphorePtr wake_up_ = simgrid::s4u::Semaphore::create(0);
  };

  Fabric(const Machine& machine, int nodes, int node_size);

  Port& port(int rank) { return ports_[rank]; }
  double copying_seconds(double bytes) const;
  std::uint64_t messages_of_busiest_node() const;

  // Runs this on an actor for each rank. Returns the time at which the last one ended.
  double run(const std::function<void(int rank)>& work_of_rank);

 private:
  struct Transfer {
    int sender;
    int receiver;
    Network::Request send_request = 0;  // Zero until it is posted.
    Network::Request receive_request = 0;
    Message sent{};
    Message space{};
    Bytes eager_copy{};
    bool has_arrived = false;

    bool is_eager() const;
  };
  using Shared = std::shared_ptr<Transfer>;

  struct Worker {
    Shared transfer;
    simgrid::s4u::SemaphorePtr has_work = simgrid::s4u::Semaphore::create(0);
  };

  // Transfers go through mailboxes, since SimGrid's host-to-host ones each search all that are under way.
  struct Card {
    simgrid::s4u::Host* host;
    simgrid::s4u::Mailbox* mailbox;
    std::vector<Worker*> idle_workers{};
  };

  Shared match(int sender, int receiver, MessageClass message_class, Network::Request Transfer::*side);
  void dispatch(Shared transfer);
  void transmit(Transfer& transfer);
  void finish(const Transfer& transfer);
  void end(int rank, Network::Request request);
  Card& card_of(int rank);

  Machine machine_;
  int node_size_;
  int cards_of_node_;
  std::vector<Card> cards_;
  std::deque<Port> ports_;
  std::map<std::tuple<int, int, MessageClass>, std::list<Shared>> unmatched_;
  std::deque<Worker> workers_;
  std::vector<std::uint64_t> messages_;  // By node.
};

}  // namespace carpool::testing
