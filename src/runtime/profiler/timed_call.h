#pragma once

#include "runtime/profiler/books.h"
#include "runtime/profiler/poll_run.h"

namespace carpool::runtime {

// What a call's arguments say about it.
struct CallDescription {
  std::uint64_t bytes = 0;
  SizeClass size_class = kNoSize;
  Locality locality = Locality::none;
  MemoryKind memory = MemoryKind::host;
  std::uint32_t members = 0;  // Not zero if this rank cannot leave the call before all of them have entered.
  std::uint64_t circle = 0;
  std::uint64_t instance_key = 0;
  bool was_fruitless = false;
  Peers peers = kNoPeers;
  std::uint64_t site_key = 0;  // Not zero if the call's site is this, wherever it is made from.

  void set_bytes(std::uint64_t count) {
    bytes = count;
    size_class = size_class_of(count);
  }

  void add_peer(std::int32_t peer, Locality where) {
    locality = std::max(locality, where);
    for (std::int32_t& place : peers) {
      if (place == kNoPeer) place = peer;
      if (place == peer) return;
    }
  }
};

// Books one MPI call of the program's. Those that the MPI makes meanwhile, as ROMIO does, are part of it.
class TimedCall : NonMovable {
 public:
  TimedCall(const Registers& caller, std::uint16_t operation, CallKind kind);
  ~TimedCall();

  // False if the call is not recorded.
  explicit operator bool() const { return books_ != nullptr; }

  CallDescription& description() { return description_; }
  void begin();

 private:
  std::uint16_t find_site_slowly(std::uint64_t unloads);
  void book_untimed_polls(double now);
  void book();

  Books* books_ = nullptr;
  Caller* caller_ = nullptr;
  CallKind kind_;
  CallDescription description_;
  std::uint16_t site_ = kNoSite;
  double began_ = 0;
  double last_timed_end_ = 0;
  std::uint32_t calls_since_ = 1;
};

}  // namespace carpool::runtime
