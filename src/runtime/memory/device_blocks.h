// One side of a call whose memory may be a device's. Its small blocks wait in a pinned window: all are
// fetched at the first read, and all that were written go back at the end. Cost: one transfer each way. If
// the blocks outgrow the window, one for each quarter of it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/non_movable.h"
#include "common/plan/layout.h"
#include "common/plan/staging.h"
#include "runtime/memory/block_list.h"
#include "runtime/memory/gpu/runtimes.h"
#include "runtime/memory/gpu/window_pool.h"
#include "runtime/mpi/host/mpi_network.h"

namespace carpool::runtime {

// What a call needs once a GPU runtime is loaded.
struct DeviceAccess {
  const GpuRuntimes& runtimes;
  WindowPool& windows;
  const MpiNetwork& network;  // It copies what no driver can.
  const Layout& layout;
  std::size_t largest_staged;
  std::atomic<std::uint64_t>& transfers;
  bool may_use_driver;
};

class DeviceBlocks : NonMovable {
 public:
  // Nothing if the memory is known to be the host's.
  static std::optional<DevicePlace> place_of(const BlockList& list, const GpuRuntimes& runtimes);
  // Null if the memory is known to be the host's.
  static std::unique_ptr<DeviceBlocks> unless_on_host(const BlockList& list, const DeviceAccess& access);

  DeviceBlocks(const BlockList& list, const DeviceAccess& access, const DevicePlace& place);

  void read(int peer, std::size_t offset, std::span<std::byte> to);
  void write(int peer, std::size_t offset, std::span<const std::byte> from);
  bool is_staged(int peer) const { return staged_[peer].page != kNoPage; }
  // A staged block's place, for a message that goes in that direction. Nothing while too much is lent.
  std::optional<Message> acquire(int peer, Direction direction);
  void release(int peer, Direction direction, std::size_t moved_bytes);
  void finish();

 private:
  static constexpr std::size_t kSlots = Staging::kDeviceSlots;
  static constexpr std::ptrdiff_t kSlotsToLend = kSlots / 2;
  static constexpr std::uint32_t kNoPage = UINT32_MAX;

  struct Staged {
    std::uint32_t page = kNoPage;
    std::uint32_t offset = 0;
    // What has been written and is not back yet.
    std::uint32_t written_from = 0;
    std::uint32_t written_to = 0;
  };
  struct Slot {
    std::uint32_t page = kNoPage;
    bool is_fetched = false;
    std::uint64_t last_use = 0;
    int loans = 0;
  };

  void lay_out(const DeviceAccess& access);
  std::span<const int> peers_of(std::uint32_t page) const;
  Slot& slot_for(std::uint32_t page);
  std::byte* place_in(const Slot& slot, int peer) const;
  std::byte* readable(int peer, std::size_t offset, std::size_t bytes);
  std::byte* writable(int peer, std::size_t offset, std::size_t bytes);
  void fetch(Slot& slot);
  void send_back(const Slot& slot);

  void add_runs(int peer, std::size_t offset, std::span<std::byte> packed);
  void transfer(Direction direction);

  const BlockList& list_;
  WindowPool& windows_;
  const MpiNetwork& network_;
  std::atomic<std::uint64_t>& transfers_;
  DevicePlace place_;

  std::vector<Staged> staged_;            // By peer.
  std::vector<int> peers_;                // Those that are staged, page after page.
  std::vector<std::size_t> page_starts_;  // In `peers_`, and the end.
  std::array<Slot, kSlots> slots_{};
  std::uint64_t uses_ = 0;
  WindowPool::Loan window_;
  RunList runs_;
};

}  // namespace carpool::runtime
