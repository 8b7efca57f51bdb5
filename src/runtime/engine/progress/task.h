#pragma once

#include <cstdint>

#include "common/non_movable.h"
#include "runtime/engine/network.h"
#include "runtime/shm/event_count.h"

namespace carpool::runtime {

enum class Progress : std::uint8_t { stuck, moved, done };

// One rank's part in an algorithm. It is started, and then advanced until it is done. No step blocks.
class Task : NonMovable {
 public:
  // What a rank needs in order to wait for a task.
  struct Ties {
    Bell& bell;
    Network& network;
    bool spans_nodes;
  };

  virtual Progress advance() = 0;

  // What a stuck rank may sleep for, if it has no transfers of its own to poll.
  virtual News wish() const = 0;

  const Ties& ties() const { return ties_; }

 protected:
  explicit Task(const Ties& ties) : ties_(ties) {}
  ~Task() = default;

 private:
  Ties ties_;
};

}  // namespace carpool::runtime
