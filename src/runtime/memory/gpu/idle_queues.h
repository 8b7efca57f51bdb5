#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace carpool::runtime {

// A driver's streams, by their context or device. Each serves one copy at a time, so that no thread waits for
// another's. They are never destroyed, because the driver may be gone by then.
class IdleQueues {
 public:
  // A queue on which `use` throws is not used again.
  template <typename Make, typename Use>
  void with_one(std::uint64_t owner, const Make& make, const Use& use) {
    std::unique_lock lock(mutex_);
    const auto idle = queues_.extract(owner);
    lock.unlock();
    void* queue = idle ? idle.mapped() : make();
    use(queue);
    lock.lock();
    queues_.emplace(owner, queue);
  }

 private:
  std::mutex mutex_;
  std::multimap<std::uint64_t, void*> queues_;
};

}  // namespace carpool::runtime
