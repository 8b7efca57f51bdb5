// The send or receive buffer of a call, if it may be in device memory. Its small blocks are staged in a
// pinned bounce buffer: all are fetched at the first read, and all that were written are written back at the
// end. If they do not fit, they are grouped into pages, and the bounce buffer caches four pages, one in each
// frame.
// Cost: one transfer each way, or one for each page.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/non_movable.h"
#include "common/plan/layout.h"
#include "common/plan/staging.h"
#include "runtime/memory/block_list.h"
#include "runtime/memory/copier.h"
#include "runtime/memory/gpu/bounce_pool.h"
#include "runtime/memory/gpu/runtimes.h"

namespace carpool::runtime {

// What a call needs once a GPU runtime is loaded.
struct DeviceAccess {
  const GpuRuntimes& runtimes;
  BouncePool& bounce_pool;
  const Copier& copier;  // Copies the memory for which there is no driver.
  const Layout& layout;
  std::size_t largest_staged;
  std::atomic<std::uint64_t>& transfers;
  bool may_use_driver;
};

class DeviceBlocks : NonMovable {
 public:
  // Nothing if the memory is known to be the host's.
  static std::optional<DeviceLocation> location_of(const BlockList& list, const GpuRuntimes& runtimes);
  // Null if the memory is known to be the host's.
  static std::unique_ptr<DeviceBlocks> unless_on_host(const BlockList& list, const DeviceAccess& access);

  DeviceBlocks(const BlockList& list, const DeviceAccess& access, const DeviceLocation& location);

  void read(int peer, std::size_t offset, std::span<std::byte> to);
  void write(int peer, std::size_t offset, std::span<const std::byte> from);
  bool is_staged(int peer) const { return staged_[peer].page != kNoPage; }
  // Holds a staged block in its frame for a message. Nothing while too many frames are held.
  std::optional<Message> acquire(int peer, Direction direction);
  void release(int peer, Direction direction, std::size_t moved_bytes);
  void finish();

 private:
  static constexpr std::size_t kFrames = Staging::kDeviceSlots;
  static constexpr std::ptrdiff_t kMostHeldFrames = kFrames / 2;
  static constexpr std::uint32_t kNoPage = UINT32_MAX;

  struct Staged {
    std::uint32_t page = kNoPage;
    std::uint32_t offset = 0;
    // The range that has not been written back yet.
    std::uint32_t dirty_from = 0;
    std::uint32_t dirty_to = 0;
  };
  struct Frame {
    std::uint32_t page = kNoPage;
    bool is_fetched = false;
    std::uint64_t last_use = 0;
    int holders = 0;
  };

  void assign_pages(const DeviceAccess& access);
  std::span<const int> peers_of(std::uint32_t page) const;
  Frame& frame_for(std::uint32_t page);
  std::byte* address_in(const Frame& frame, int peer) const;
  std::byte* readable(int peer, std::size_t offset, std::size_t bytes);
  std::byte* writable(int peer, std::size_t offset, std::size_t bytes);
  void fetch(Frame& frame);
  void write_back(const Frame& frame);

  void add_runs(int peer, std::size_t offset, std::span<std::byte> packed);
  void transfer(Direction direction);

  const BlockList& list_;
  BouncePool& pool_;
  const Copier& copier_;
  std::atomic<std::uint64_t>& transfers_;
  DeviceLocation location_;

  std::vector<Staged> staged_;            // By peer.
  std::vector<int> peers_;                // The staged ones, page after page.
  std::vector<std::size_t> page_starts_;  // In `peers_`, and the end.
  std::array<Frame, kFrames> frames_{};
  std::uint64_t uses_ = 0;
  BouncePool::Handle bounce_;
  RunList runs_;
};

}  // namespace carpool::runtime
