#include "runtime/memory/gpu/runs.h"

#include <utility>

namespace carpool::runtime {

void RunList::add(std::uintptr_t device, std::byte* host, std::size_t bytes) {
  if (!allocation_.holds(device)) {
    end_run();
    earlier_entries_ = all_.size();
    allocation_ = allocation_of_(reinterpret_cast<const void*>(device));
  }
  if (device != open_.device + open_.bytes_each || host != open_.host_end()) {
    end_run();
    open_ = {device, host, 0, 0, 1};
  }
  open_.stride = open_.bytes_each += bytes;
}

void RunList::end_run() {
  const DeviceRuns run = std::exchange(open_, {});
  if (run.bytes_each == 0) return;
  if (all_.size() > earlier_entries_ && all_.back().bytes_each == run.bytes_each &&
      all_.back().host_end() == run.host) {
    DeviceRuns& last = all_.back();
    const std::size_t stride = last.count == 1 ? run.device - last.device : last.stride;
    if (stride >= run.bytes_each && stride <= kLargestStride &&
        run.device == last.device + last.count * stride) {
      last.stride = stride;
      ++last.count;
      return;
    }
  }
  all_.push_back(run);
}

std::vector<DeviceRuns> RunList::take() {
  end_run();
  allocation_ = Allocation::unknown();
  return std::exchange(all_, {});
}

}  // namespace carpool::runtime
