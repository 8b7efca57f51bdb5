// A segment is one rank's part of the arena. Its file never has a name, so no end of the job leaves it
// behind. Neighbours open it through /proc, which the kernel allows to the same user alone, or are sent its
// descriptor if they are in other namespaces.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "common/non_movable.h"
#include "common/sys/checked_descriptor.h"
#include "common/sys/cpu_share.h"
#include "common/units.h"

namespace carpool {

// What a neighbour needs to map a segment.
struct SegmentName {
  std::uint64_t key = 0;
  std::size_t bytes = 0;
  std::uint64_t namespaces = 0;  // The two numbers below have a meaning only there.
  pid_t process = 0;
  int descriptor = -1;
};

struct alignas(kCacheLine) SegmentHeader {
  std::uint64_t key;
  std::uintptr_t key_address;  // In the owner's address space, to try a single copy on.
  CpuShare cpu_share;
};

class Segment : NonMovable {
 public:
  // These throw Error.
  Segment(const std::string& directory, std::size_t bytes);
  explicit Segment(const SegmentName& neighbour);
  Segment(const SegmentName& neighbour, const CheckedDescriptor& file);

  const SegmentName& name() const { return name_; }
  std::byte* at(std::size_t offset) const { return mapping_.get() + offset; }
  const SegmentHeader& header() const { return *reinterpret_cast<const SegmentHeader*>(at(0)); }

  // Backs a range with memory, since touching an unbacked page of a full file system gives SIGBUS.
  // False too if the program has closed the descriptor.
  bool reserve(std::size_t offset, std::size_t bytes) const;

  const CheckedDescriptor& file() const { return own_file_; }
  void close_file() { own_file_ = {}; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::byte* start) const;
  };

  void map(const CheckedDescriptor& file);

  SegmentName name_;
  CheckedDescriptor own_file_;
  std::unique_ptr<std::byte, Unmap> mapping_{nullptr, Unmap{0}};
};

// The segments that a process has mapped, each once and for good.
class Segments {
 public:
  const Segment& create(const std::string& directory, std::size_t bytes);
  // Through /proc, unless it is mapped already or its file is given.
  const Segment& attach(const SegmentName& name, const CheckedDescriptor* file = nullptr);

  // A forked child has no mapping, but its copy of the descriptor would keep the memory alive. Takes no lock.
  void let_go_in_child();

 private:
  std::atomic<Segment*> own_ = nullptr;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::unique_ptr<Segment>> by_key_;
};

}  // namespace carpool
