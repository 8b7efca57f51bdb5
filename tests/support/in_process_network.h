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

// Connects ranks in one process. It is as strict as an MPI may be: a send completes only when it is received.
class InProcessNetwork {
 public:
  // With loopback, what a rank sends to a peer comes back to it as the peer's message.
  explicit InProcessNetwork(bool is_loopback = false) : is_loopback_(is_loopback) {}

  class Endpoint final : public Network {
   public:
    Endpoint(InProcessNetwork& shared, int rank) : network_(shared), rank_(rank) {}

    Request send(int rank, MessageClass message_class, const Message& message) override {
      return post({rank_, rank, message_class}, message, &Queues::sends);
    }
    Request receive(int rank, MessageClass message_class, const Message& message) override {
      return post(network_.is_loopback_ ? Path{rank_, rank, message_class} : Path{rank, rank_, message_class},
                  message, &Queues::receives);
    }
    bool test(Request request) override { return seen_.erase(request) > 0; }
    bool has_transfers() const override { return unfinished_ > 0; }

    bool poll() override {
      if (unfinished_ == 0) return false;
      const std::lock_guard lock(network_.mutex_);
      const std::size_t count = ended_.size();
      unfinished_ -= count;
      seen_.merge(ended_);
      return count > 0;
    }

    std::size_t most_in_flight() const { return most_in_flight_; }

   private:
    friend class InProcessNetwork;
    struct Posted {
      Endpoint* end;
      Request request;
      Message message;
    };
    struct Queues {
      std::list<Posted> sends;
      std::list<Posted> receives;
    };
    using Path = std::tuple<int, int, MessageClass>;

    Request post(const Path& path, const Message& message, std::list<Posted> Queues::*side) {
      most_in_flight_ = std::max(most_in_flight_, ++unfinished_);
      const std::lock_guard lock(network_.mutex_);
      Queues& queues = network_.queues_[path];
      (queues.*side).push_back({this, ++last_request_, message});
      if (!queues.sends.empty() && !queues.receives.empty()) {
        const Message& from = queues.sends.front().message;
        const Message& to = queues.receives.front().message;
        std::memcpy(to.start, from.start, std::min(from.count, to.count));
        for (std::list<Posted>* matched : {&queues.sends, &queues.receives}) {
          matched->front().end->ended_.insert(matched->front().request);
          matched->pop_front();
        }
        if (queues.sends.empty() && queues.receives.empty()) network_.queues_.erase(path);
      }
      return last_request_;
    }

    InProcessNetwork& network_;
    int rank_;
    Request last_request_ = 0;
    std::size_t unfinished_ = 0;
    std::size_t most_in_flight_ = 0;
    std::set<Request> ended_;  // Guarded by the network's mutex.
    std::set<Request> seen_;
  };

 private:
  bool is_loopback_;
  std::mutex mutex_;
  std::map<Endpoint::Path, Endpoint::Queues> queues_;
};

}  // namespace carpool::testing
