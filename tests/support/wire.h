#pragma once

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "runtime/engine/network.h"

namespace carpool::testing {

using namespace runtime;

// Joins ranks in one process. It is as strict as an MPI may be: a send ends only when it has been received.
class Wire {
 public:
  // In a mirror, what a rank sends to another comes back to it as the other's.
  explicit Wire(bool is_mirror = false) : is_mirror_(is_mirror) {}

  class End final : public Network {
   public:
    End(Wire& wire, int rank) : wire_(wire), rank_(rank) {}

    Request send(int rank, MessageClass message_class, const Message& message) override {
      return post({rank_, rank, message_class}, message, &Queues::sends);
    }
    Request receive(int rank, MessageClass message_class, const Message& message) override {
      return post(wire_.is_mirror_ ? Path{rank_, rank, message_class} : Path{rank, rank_, message_class},
                  message, &Queues::receives);
    }
    bool test(Request ticket) override { return seen_.erase(ticket) > 0; }
    bool has_transfers() const override { return unfinished_ > 0; }

    bool poll() override {
      if (unfinished_ == 0) return false;
      const std::lock_guard lock(wire_.mutex_);
      const std::size_t count = ended_.size();
      unfinished_ -= count;
      seen_.merge(ended_);
      return count > 0;
    }

    std::size_t most_in_flight() const { return most_in_flight_; }

   private:
    friend class Wire;
    struct Posted {
      End* end;
      Request ticket;
      Message message;
    };
    struct Queues {
      std::list<Posted> sends;
      std::list<Posted> receives;
    };
    using Path = std::tuple<int, int, MessageClass>;

    Request post(const Path& path, const Message& message, std::list<Posted> Queues::*side) {
      most_in_flight_ = std::max(most_in_flight_, ++unfinished_);
      const std::lock_guard lock(wire_.mutex_);
      Queues& queues = wire_.queues_[path];
      (queues.*side).push_back({this, ++tickets_, message});
      if (!queues.sends.empty() && !queues.receives.empty()) {
        const Message& from = queues.sends.front().message;
        const Message& to = queues.receives.front().message;
        std::memcpy(to.start, from.start, std::min(from.count, to.count));
        for (std::list<Posted>* matched : {&queues.sends, &queues.receives}) {
          matched->front().end->ended_.insert(matched->front().ticket);
          matched->pop_front();
        }
        if (queues.sends.empty() && queues.receives.empty()) wire_.queues_.erase(path);
      }
      return tickets_;
    }

    Wire& wire_;
    int rank_;
    Request tickets_ = 0;
    std::size_t unfinished_ = 0;
    std::size_t most_in_flight_ = 0;
    std::set<Request> ended_;  // Under the wire's lock.
    std::set<Request> seen_;
  };

 private:
  bool is_mirror_;
  std::mutex mutex_;
  std::map<End::Path, End::Queues> queues_;
};

}  // namespace carpool::testing
