#include "runtime/memory/device_blocks.h"

#include <algorithm>
#include <cstring>

namespace carpool::runtime {

// Blocks with absolute addresses may each be in another kind of memory. A driver copies from any kind.
std::optional<DeviceLocation> DeviceBlocks::location_of(const BlockList& list, const GpuRuntimes& runtimes) {
  for (int peer = 0; peer < std::ssize(list.blocks()); ++peer) {
    if (list.blocks()[peer].bytes == 0) continue;
    const auto first_byte =
        list.origin_of(peer) + static_cast<std::uintptr_t>(list.type(peer).description->first_byte);
    const DeviceLocation location = runtimes.locate(reinterpret_cast<const void*>(first_byte));
    if (location.kind != MemoryKind::host || !location.is_known) return location;
    if (!list.has_absolute_addresses()) break;
  }
  return std::nullopt;
}

std::unique_ptr<DeviceBlocks> DeviceBlocks::unless_on_host(const BlockList& list,
                                                           const DeviceAccess& access) {
  std::optional<DeviceLocation> location = location_of(list, access.runtimes);
  if (!location) return nullptr;
  if (!access.may_use_driver) location->driver = nullptr;
  return std::make_unique<DeviceBlocks>(list, access, *location);
}

DeviceBlocks::DeviceBlocks(const BlockList& list, const DeviceAccess& access, const DeviceLocation& location)
    : list_(list),
      pool_(access.bounce_pool),
      copier_(access.copier),
      transfers_(access.transfers),
      location_(location),
      staged_(list.blocks().size()),
      runs_([this](const void* address) {
        return location_.driver != nullptr ? location_.driver->prepare(location_, address) : Allocation{};
      }) {
  // An MPI assumes that all of a message is in one kind of memory.
  if (location.driver != nullptr || !list.has_absolute_addresses()) assign_pages(access);
}

void DeviceBlocks::assign_pages(const DeviceAccess& access) {
  const std::size_t frame_bytes = pool_.buffer_bytes() / kFrames;
  std::size_t total = 0;
  for (int peer = 0; peer < std::ssize(staged_); ++peer) {
    const std::size_t bytes = list_.blocks()[peer].bytes;
    if (bytes == 0 || bytes > std::min(access.largest_staged, frame_bytes)) continue;
    peers_.push_back(peer);
    total += bytes;
  }
  const bool fits = total <= pool_.buffer_bytes();
  // Bundles read and write the blocks node by node.
  if (!fits) std::ranges::stable_sort(peers_, {}, [&](int peer) { return access.layout.node_of(peer); });

  std::size_t filled = 0;
  for (std::size_t index = 0; index < peers_.size(); ++index) {
    const std::size_t bytes = list_.blocks()[peers_[index]].bytes;
    if (index == 0 || (!fits && filled + bytes > frame_bytes)) {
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

// If there is only one page, it takes the first frame and spans the whole buffer.
DeviceBlocks::Frame& DeviceBlocks::frame_for(std::uint32_t page) {
  if (!bounce_) bounce_ = pool_.acquire(location_);
  auto* frame = std::ranges::find(frames_, page, &Frame::page);
  if (frame == frames_.end()) {
    frame = std::ranges::min_element(frames_, {},
                                     [](const Frame& one) { return std::pair(one.holders, one.last_use); });
    write_back(*frame);
    *frame = {page};
  }
  frame->last_use = ++uses_;
  return *frame;
}

std::byte* DeviceBlocks::address_in(const Frame& frame, int peer) const {
  return bounce_->memory.data() + (&frame - frames_.data()) * (pool_.buffer_bytes() / kFrames) +
         staged_[peer].offset;
}

std::byte* DeviceBlocks::readable(int peer, std::size_t offset, std::size_t bytes) {
  const Staged& block = staged_[peer];
  Frame& frame = frame_for(block.page);
  if (!frame.is_fetched && (offset < block.dirty_from || offset + bytes > block.dirty_to)) fetch(frame);
  return address_in(frame, peer) + offset;
}

std::byte* DeviceBlocks::writable(int peer, std::size_t offset, std::size_t bytes) {
  Staged& block = staged_[peer];
  const Frame& frame = frame_for(block.page);
  if (block.dirty_from < block.dirty_to && block.dirty_to != offset) write_back(frame);
  if (block.dirty_from == block.dirty_to) block.dirty_from = static_cast<std::uint32_t>(offset);
  block.dirty_to = static_cast<std::uint32_t>(offset + bytes);
  return address_in(frame, peer) + offset;
}

void DeviceBlocks::fetch(Frame& frame) {
  write_back(frame);
  for (const int peer : peers_of(frame.page))
    add_runs(peer, 0, {address_in(frame, peer), list_.blocks()[peer].bytes});
  transfer(Direction::pack);
  frame.is_fetched = true;
}

void DeviceBlocks::write_back(const Frame& frame) {
  if (frame.page == kNoPage) return;
  const std::span<const int> peers = peers_of(frame.page);
  if (std::ranges::none_of(peers, [this](int peer) { return staged_[peer].dirty_to > 0; })) return;
  for (const int peer : peers) {
    Staged& block = staged_[peer];
    // In place, the rank's own block is not written, and skipping it would split the transfer in two.
    if (frame.is_fetched)
      block = {block.page, block.offset, 0, static_cast<std::uint32_t>(list_.blocks()[peer].bytes)};
    add_runs(peer, block.dirty_from,
             {address_in(frame, peer) + block.dirty_from, block.dirty_to - block.dirty_from});
    block.dirty_from = block.dirty_to = 0;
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
  const auto is_held = [](const Frame& frame) { return frame.holders > 0; };
  const auto has_block = [&](const Frame& frame) {
    return is_held(frame) && frame.page == staged_[peer].page;
  };
  if (std::ranges::none_of(frames_, has_block) && std::ranges::count_if(frames_, is_held) == kMostHeldFrames)
    return std::nullopt;
  Frame& frame = frame_for(staged_[peer].page);
  if (direction == Direction::pack && !frame.is_fetched) fetch(frame);
  ++frame.holders;
  return Message::of({address_in(frame, peer), list_.blocks()[peer].bytes});
}

void DeviceBlocks::release(int peer, Direction direction, std::size_t moved_bytes) {
  if (direction == Direction::unpack) writable(peer, 0, moved_bytes);
  --frame_for(staged_[peer].page).holders;
}

void DeviceBlocks::finish() {
  for (Frame& frame : frames_) {
    write_back(frame);
    frame = {};
  }
  bounce_.reset();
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
  if (location_.driver != nullptr) {
    location_.driver->copy(location_, direction, all);
  } else {
    copier_.copy_runs(direction, all);
  }
}

}  // namespace carpool::runtime
