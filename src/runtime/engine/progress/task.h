#pragma once

#include <cstdint>

#include "common/non_movable.h"
#include "runtime/engine/network.h"
#include "runtime/shm/event_count.h"

namespace carpool::runtime {

enum class Progress : std::uint8_t { stuck, moved, done };

// One rank's part in an algorithm. It is started, and then advanced until it is done. advance() never blocks.
class Task : NonMovable {
 public:
  // What a rank needs in order to wait for a task.
  struct WaitContext {
    EventCount& events;
    Network& network;
    bool spans_nodes;
  };

  virtual Progress advance() = 0;

  // The event that a stuck rank may sleep on, if it has no transfers to poll.
  virtual Event awaited_event() const = 0;

  const WaitContext& wait_context() const { return wait_context_; }

 protected:
  explicit Task(const WaitContext& wait_context) : wait_context_(wait_context) {}
  ~Task() = default;

 private:
  WaitContext wait_context_;
};

}  // namespace carpool::runtime
