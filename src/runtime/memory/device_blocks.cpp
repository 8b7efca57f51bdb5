#include "runtime/memory/device_blocks.h"

#include <algorithm>
#include <cstring>

#include "runtime/mpi/datatypes/mpi_copy.h"

namespace carpool::runtime {

// Blocks at addresses of their own may each be in another kind of memory. A driver copies from any.
std::optional<DevicePlace> DeviceBlocks::place_of(const BlockList& list, const GpuRuntimes& runtimes) {
  for (int peer = 0; peer < std::ssize(list.blocks()); ++peer) {
    if (list.blocks()[peer].bytes == 0) continue;
    const auto first_byte =
        list.origin_of(peer) + static_cast<std::uintptr_t>(list.type(peer).description->first_byte);
    const DevicePlace place = runtimes.locate(reinterpret_cast<const void*>(first_byte));
    if (place.kind != MemoryKind::host || !place.is_known) return place;
    if (!list.has_absolute_addresses()) break;
  }
  return std::nullopt;
}

std::unique_ptr<DeviceBlocks> DeviceBlocks::unless_on_host(const BlockList& list,
                                                           const DeviceAccess& access) {
  std::optional<DevicePlace> place = place_of(list, access.runtimes);
  if (!place) return nullptr;
  if (!access.may_use_driver) place->driver = nullptr;
  return std::make_unique<DeviceBlocks>(list, access, *place);
}

DeviceBlocks::DeviceBlocks(const BlockList& list, const DeviceAccess& access, const DevicePlace& place)
    : list_(list),
      windows_(access.windows),
      network_(access.network),
      transfers_(access.transfers),
      place_(place),
      staged_(list.blocks().size()),
      runs_([this](const void* address) {
        return place_.driver != nullptr ? place_.driver->prepare(place_, address) : Allocation{};
      }) {
  // An MPI takes all of a message for one kind of memory.
  if (place.driver != nullptr || !list.has_absolute_addresses()) lay_out(access);
}

void DeviceBlocks::lay_out(const DeviceAccess& access) {
  const std::size_t slot_bytes = windows_.window_bytes() / kSlots;
  std::size_t total = 0;
  for (int peer = 0; peer < std::ssize(staged_); ++peer) {
    const std::size_t bytes = list_.blocks()[peer].bytes;
    if (bytes == 0 || bytes > std::min(access.largest_staged, slot_bytes)) continue;
    peers_.push_back(peer);
    total += bytes;
  }
  const bool fits = total <= windows_.window_bytes();
  // Bundles go node by node.
  const auto by_node = [&](int one, int other) {
    return access.layout.node_of(one) < access.layout.node_of(other);
  };
  if (!fits) std::stable_sort(peers_.begin(), peers_.end(), by_node);

  std::size_t filled = 0;
  for (std::size_t index = 0; index < peers_.size(); ++index) {
    const std::size_t bytes = list_.blocks()[peers_[index]].bytes;
    if (index == 0 || (!fits && filled + bytes > slot_bytes)) {
      page_starts_.push_back(index);
      filled = 0;
    }
    staged_[peers_[index]] = {static_cast<std::uint32_t>(page_starts_.size() - 1),
                              static_cast<std::uint32_t>(filled)};
    filled += bytes;
  }
  page_starts_.push_back(peers_.size());
}

std::span<const int> DeviceBlocks::peers_of(std::uint32_t page) const {
  return std::span(peers_).subspan(page_starts_[page], page_starts_[page + 1] - page_starts_[page]);
}

// A page that is the only one takes the first slot, and the room of all.
DeviceBlocks::Slot& DeviceBlocks::slot_for(std::uint32_t page) {
  if (!window_) window_ = windows_.borrow(place_);
  auto* slot =
      std::find_if(slots_.begin(), slots_.end(), [page](const Slot& one) { return one.page == page; });
  if (slot == slots_.end()) {
    slot = std::min_element(slots_.begin(), slots_.end(), [](const Slot& one, const Slot& other) {
      return std::pair(one.loans, one.last_use) < std::pair(other.loans, other.last_use);
    });
    send_back(*slot);
    *slot = {page};
  }
  slot->last_use = ++uses_;
  return *slot;
}

std::byte* DeviceBlocks::place_in(const Slot& slot, int peer) const {
  return window_->memory.data() + (&slot - slots_.data()) * (windows_.window_bytes() / kSlots) +
         staged_[peer].offset;
}

std::byte* DeviceBlocks::readable(int peer, std::size_t offset, std::size_t bytes) {
  const Staged& block = staged_[peer];
  Slot& slot = slot_for(block.page);
  if (!slot.is_fetched && (offset < block.written_from || offset + bytes > block.written_to)) fetch(slot);
  return place_in(slot, peer) + offset;
}

std::byte* DeviceBlocks::writable(int peer, std::size_t offset, std::size_t bytes) {
  Staged& block = staged_[peer];
  const Slot& slot = slot_for(block.page);
  if (block.written_from < block.written_to && block.written_to != offset) send_back(slot);
  if (block.written_from == block.written_to) block.written_from = static_cast<std::uint32_t>(offset);
  block.written_to = static_cast<std::uint32_t>(offset + bytes);
  return place_in(slot, peer) + offset;
}

void DeviceBlocks::fetch(Slot& slot) {
  send_back(slot);
  for (const int peer : peers_of(slot.page))
    add_runs(peer, 0, {place_in(slot, peer), list_.blocks()[peer].bytes});
  transfer(Direction::pack);
  slot.is_fetched = true;
}

void DeviceBlocks::send_back(const Slot& slot) {
  if (slot.page == kNoPage) return;
  const std::span<const int> peers = peers_of(slot.page);
  if (std::none_of(peers.begin(), peers.end(), [this](int peer) { return staged_[peer].written_to > 0; }))
    return;
  for (const int peer : peers) {
    Staged& block = staged_[peer];
    // In place the rank's own block stays as it is, and would cut the transfer in two.
    if (slot.is_fetched)
      block = {block.page, block.offset, 0, static_cast<std::uint32_t>(list_.blocks()[peer].bytes)};
    add_runs(peer, block.written_from,
             {place_in(slot, peer) + block.written_from, block.written_to - block.written_from});
    block.written_from = block.written_to = 0;
  }
  transfer(Direction::unpack);
}

void DeviceBlocks::read(int peer, std::size_t offset, std::span<std::byte> to) {
  if (!is_staged(peer)) {
    add_runs(peer, offset, to);
    transfer(Direction::pack);
  } else {
    std::memcpy(to.data(), readable(peer, offset, to.size()), to.size());
  }
}

void DeviceBlocks::write(int peer, std::size_t offset, std::span<const std::byte> from) {
  if (!is_staged(peer)) {
    add_runs(peer, offset, {const_cast<std::byte*>(from.data()), from.size()});
    transfer(Direction::unpack);
  } else {
    std::memcpy(writable(peer, offset, from.size()), from.data(), from.size());
  }
}

std::optional<Message> DeviceBlocks::acquire(int peer, Direction direction) {
  const auto is_held = [](const Slot& slot) { return slot.loans > 0; };
  const auto has_block = [&](const Slot& slot) { return is_held(slot) && slot.page == staged_[peer].page; };
  if (std::none_of(slots_.begin(), slots_.end(), has_block) &&
      std::count_if(slots_.begin(), slots_.end(), is_held) == kSlotsToLend)
    return std::nullopt;
  Slot& slot = slot_for(staged_[peer].page);
  if (direction == Direction::pack && !slot.is_fetched) fetch(slot);
  ++slot.loans;
  return Message::of({place_in(slot, peer), list_.blocks()[peer].bytes});
}

void DeviceBlocks::release(int peer, Direction direction, std::size_t moved_bytes) {
  if (direction == Direction::unpack) writable(peer, 0, moved_bytes);
  --slot_for(staged_[peer].page).loans;
}

void DeviceBlocks::finish() {
  for (Slot& slot : slots_) {
    send_back(slot);
    slot = {};
  }
  window_.reset();
}

void DeviceBlocks::add_runs(int peer, std::size_t offset, std::span<std::byte> packed) {
  if (packed.empty()) return;
  const Datatype& type = *list_.type(peer).description;
  if (type.is_gapless(offset + packed.size()))
    return runs_.add(list_.blocks()[peer].start + offset, packed.data(), packed.size());
  auto visit = [this, host = packed.data()](const Runs& runs) mutable {
    for (std::size_t run = 0; run < runs.count; ++run, host += runs.bytes_each)
      runs_.add(runs.start + run * static_cast<std::uintptr_t>(runs.stride), host, runs.bytes_each);
  };
  for_each_run(type.element, list_.origin_of(peer), offset, packed.size(), visit);
}

void DeviceBlocks::transfer(Direction direction) {
  const std::vector<DeviceRuns> all = runs_.take();
  if (all.empty()) return;
  ++transfers_;
  if (place_.driver != nullptr) {
    place_.driver->copy(place_, direction, all);
  } else {
    copy_through_mpi(direction, all, network_);
  }
}

}  // namespace carpool::runtime
