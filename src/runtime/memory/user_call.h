#pragma once

#include "common/operation.h"
#include "runtime/engine/collective_args.h"
#include "runtime/memory/user_buffer.h"

namespace carpool::runtime {

// A call together with the user's memory behind its buffers. The binding lists their blocks and opens the
// call, the engine runs on `args`, and the binding closes it. One object serves call after call.
class UserCall : NonMovable {
 public:
  Operation operation{};
  CollectiveArgs args;
  UserBuffer send;  // Unused in place.
  UserBuffer receive;
  // The standard forbids it, but programs pass one buffer as both and some MPIs get by.
  bool buffers_overlap = false;

  bool is_opaque() const { return receive.list.is_opaque() || (!args.in_place && send.list.is_opaque()); }

  bool is_surely_on_host() const {
    return receive.list.is_surely_on_host() && (args.in_place || send.list.is_surely_on_host());
  }

  bool is_on_device(const GpuRuntimes& gpus) const {
    return DeviceBlocks::location_of(receive.list, gpus) ||
           (!args.in_place && DeviceBlocks::location_of(send.list, gpus));
  }

  // For a call that moves none of the user's bytes.
  void open_empty() { args.send = args.receive = {}; }

  [[gnu::always_inline]] void open_unstaged() {
    args.receive = receive.unstaged();
    args.send = args.in_place ? args.receive : send.unstaged();
  }

  // With `is_verified` the result goes to a copy, and the user's memory is left to the MPI.
  void open_staged(const DeviceAccess* devices, const Copier& copier, bool is_verified);

  void close() {
    if (is_staged_) [[unlikely]]
      unstage();
  }

  // In place of `close`, after a failure.
  void discard();

  // Holds the copy against the result that the MPI has left in the user's memory.
  std::optional<PackedCopy::Difference> verify(const DeviceAccess* devices, const Copier& copier);

 private:
  void unstage();

  bool is_staged_ = false;
  std::unique_ptr<PackedCopy> result_;
};

}  // namespace carpool::runtime
