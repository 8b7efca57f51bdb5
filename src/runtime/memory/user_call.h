#pragma once

#include "runtime/engine/collective_args.h"
#include "runtime/memory/block_list.h"
#include "runtime/memory/user_buffer.h"

namespace carpool::runtime {

// The blocks of one call.
struct Sides {
  BlockList send;  // Unused in place.
  BlockList receive;
  bool in_place = false;
  bool are_equal = false;  // All blocks that are sent, on all ranks.
  bool overlap =
      false;  // The standard forbids it, but programs pass one buffer as both and some MPIs get by.

  bool are_surely_on_host() const {
    return receive.is_surely_on_host() && (in_place || send.is_surely_on_host());
  }
};

// A call on the user's memory.
class UserCall : NonMovable {
 public:
  // With `is_verified` the result goes to a copy, and the user's memory is left to the MPI.
  [[gnu::always_inline]] UserCall(const Sides& sides, const std::optional<DeviceAccess>& devices,
                                  MPI_Comm private_comm, bool is_verified)
      : send_(sides.send, use_of_send(sides), devices ? &*devices : nullptr, private_comm),
        receive_(sides.receive, is_verified ? Use::copy : Use::write, devices ? &*devices : nullptr,
                 private_comm),
        call_(source(sides), receive_.in_bytes(), sides.are_equal),
        is_empty_everywhere_(sides.are_equal && call_.send.largest_block() == 0) {}

  [[gnu::always_inline]] ~UserCall() = default;

  CollectiveArgs& call() { return call_; }
  void finish() {
    send_.finish();
    receive_.finish();
  }
  bool is_empty_everywhere() const { return is_empty_everywhere_; }

  std::unique_ptr<PackedCopy> take_result() { return receive_.take_copy(); }

 private:
  using Use = UserBuffer::Use;

  static Use use_of_send(const Sides& sides) {
    if (sides.in_place) return Use::none;
    return sides.overlap ? Use::copy : Use::read;
  }
  const Buffer& source(const Sides& sides) const { return (sides.in_place ? receive_ : send_).in_bytes(); }

  UserBuffer send_;
  UserBuffer receive_;
  CollectiveArgs call_;
  bool is_empty_everywhere_;
};

}  // namespace carpool::runtime
