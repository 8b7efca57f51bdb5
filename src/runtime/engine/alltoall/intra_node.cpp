#include "runtime/engine/alltoall/intra_node.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/plan/layout.h"
#include "common/sys/single_copy.h"

namespace carpool::runtime {
namespace {

constexpr std::size_t kCollectedTogetherBytes = 512;
// Beyond this the processor's own prefetcher does as well.
constexpr std::size_t kPrefetchedBytes = 8 * kKiB;

void set_place(Cell& cell, std::uintptr_t place) { std::memcpy(cell.contents.data(), &place, sizeof place); }

std::uintptr_t place_in(const Cell& cell) {
  std::uintptr_t place = 0;
  std::memcpy(&place, cell.contents.data(), sizeof place);
  return place;
}

std::size_t fitting_limit(const NodeGroup& group, Staging staging) {
  return round_down(staging.outbox() / static_cast<std::size_t>(std::max(1, group.node_size() - 1)),
                    kCacheLine);
}

}  // namespace

IntraNode::Outbox::Outbox(IntraNode& owner)
    : space(owner.group_.own_region(), [this, &owner] { return owner.all_have_received(last_call); }) {}

IntraNode::IntraNode(NodeGroup& group, Staging staging, std::size_t arena_limit, bool single_copy)
    : group_(group),
      block_limit_(std::max(kInlineBytes, std::min(arena_limit, fitting_limit(group, staging)))),
      single_copy_(single_copy),
      pipe_(group, staging.pipe()),
      outboxes_{Outbox(*this), Outbox(*this)},
      sources_(group.node_size()) {
  const int own = group.local_rank();
  for (int step = 0; step < group.node_size(); ++step) {
    const int local_rank = partner_in_step(step, own, group.node_size());
    if (local_rank == own) continue;
    neighbours_.push_back({local_rank,
                           group.rank(local_rank),
                           {&group.cell(own, local_rank, 0), &group.cell(own, local_rank, 1)},
                           {&group.cell(local_rank, own, 0), &group.cell(local_rank, own, 1)},
                           group.segment(local_rank).at(0)});
  }
}

void IntraNode::start(CollectiveArgs& call) {
  call_ = &call;
  ++call_number_;
  has_posted_ = has_received_ = false;
}

bool IntraNode::advance() {
  bool moved = !has_received_ && collect();
  // Ringing waits for our stores to land, so it comes after the first look at the others' cells.
  if (std::exchange(owes_ring_, false)) group_.events().notify({Event::post, group_.local_rank()});
  moved |= !offers_.empty() && hear_answers();
  moved |= !pipe_.is_idle() && pipe_.advance(*call_, call_number_);
  return moved;
}

Event IntraNode::awaited_event() const {
  if (!has_posted_ || !offers_.empty() || !pipe_.is_idle()) return {Event::anything};
  // A neighbour that needs an answer, or room in its pipe, calls us by name.
  return {Event::post, sources_[sources_left_ - 1]->local_rank};
}

bool IntraNode::all_have_received(std::uint64_t call) const {
  return std::all_of(neighbours_.begin(), neighbours_.end(), [this, call](const Neighbour& neighbour) {
    return group_.control(neighbour.local_rank).received.load(std::memory_order_acquire) >= call;
  });
}

// Sending

bool IntraNode::try_to_post() {
  // This call's cells and outbox were last used two calls ago.
  if (received_by_all_ + 2 < call_number_ && !all_have_received(call_number_ - 2)) return false;

  // A lone neighbour is spinning on its cell, and would only take the line back.
  if (neighbours_.size() > 1) {
    for (const Neighbour& neighbour : neighbours_) prefetch_to_write(neighbour.to[parity()]);
  }
  Outbox& outbox = outboxes_[parity()];
  const std::size_t wanted = outbox_bytes();
  if (wanted == 0 || !outbox.space.try_hold(wanted)) {
    if (wanted > 0) call_->traffic.note(Fallback::no_bulk_space);
    post(nullptr, Stores::ordinary);
    return true;
  }
  std::byte* space = group_.segment(group_.local_rank()).at(outbox.space.offset());
  const bool may_stream = wanted >= StoreRace::kSmallestStreamedBlock * neighbours_.size();
  const Stores stores = may_stream ? store_race_.start() : Stores::ordinary;
  if (stores == Stores::ordinary) prefetch_to_write({space, std::min(wanted, kPrefetchedBytes)});
  post(space, stores);
  if (may_stream) store_race_.finish(wanted);
  outbox.last_call = call_number_;
  outbox.space.park();
  return true;
}

std::size_t IntraNode::outbox_bytes() const {
  std::size_t total = 0;
  if (call_->send.largest_block() <= kInlineBytes) return total;
  for (const Neighbour& neighbour : neighbours_) {
    const std::size_t bytes = call_->config.on_node(call_->send.bytes(neighbour.rank));
    if (bytes > kInlineBytes && bytes <= block_limit_) total += round_up(bytes, kCacheLine);
  }
  return total;
}

void IntraNode::post(std::byte* outbox, Stores stores) {
  // Local copies, or each store of bytes would make the compiler read these again.
  const Buffer send = call_->send;
  const Buffer expected = call_->expected;
  const Config config = call_->config;
  const std::uint64_t call_number = call_number_;
  const std::byte* own_segment = group_.segment(group_.local_rank()).at(0);
  Neighbour** next_source = sources_.data();
  std::size_t staged = 0;
  // Any cell may then announce a message, which must be received.
  const bool reads_every_cell = config.node_limit != SIZE_MAX && !call_->are_equal;
  for (Neighbour& neighbour : neighbours_) {
    const std::size_t bytes = send.bytes(neighbour.rank);
    Cell& cell = *neighbour.to[call_number % 2];
    Cell::State state = Cell::enclosed;
    if (bytes > config.node_limit) {
      state = Cell::direct;
    } else if (bytes <= kInlineBytes) {
      if (bytes > 0) send.read(neighbour.rank, 0, {cell.contents.data(), bytes});
      staged += bytes;
    } else if (bytes <= block_limit_ && outbox != nullptr) {
      put_in_outbox(neighbour.rank, {outbox, bytes}, stores);
      set_place(cell, static_cast<std::uintptr_t>(outbox - own_segment));
      outbox += round_up(bytes, kCacheLine);
      staged += bytes;
      state = Cell::in_outbox;
    } else {
      state = post_large(neighbour, cell);
    }
    cell.bytes = bytes;
    const bool is_source = reads_every_cell || config.on_node(expected.bytes(neighbour.rank)) > 0;
    cell.stamp.store(Cell::stamp_of(call_number, state) | (is_source ? 0 : Cell::kExpectsNothing),
                     std::memory_order_release);
    if (is_source) *next_source++ = &neighbour;
  }
  call_->traffic[Protocol::arena] += staged;
  sources_left_ = static_cast<std::size_t>(next_source - sources_.data());
  hears_from_all_ = sources_left_ == neighbours_.size();
  for (const Neighbour* offered : offers_) group_.events().notify_rank(offered->local_rank);
  has_posted_ = owes_ring_ = true;
}

void IntraNode::put_in_outbox(int rank, std::span<std::byte> space, Stores stores) const {
  const std::byte* block = stores == Stores::streaming ? call_->send.in_one_piece(rank) : nullptr;
  if (block != nullptr) {
    stream_to(space.data(), {block, space.size()});
  } else {
    call_->send.read(rank, 0, space);
  }
}

// Only the sender knows whether its block is one piece of host memory that will stay as it is.
Cell::State IntraNode::post_large(const Neighbour& neighbour, Cell& cell) {
  const std::byte* start = call_->send.in_one_piece(neighbour.rank);
  if (!single_copy_ || call_->in_place() || start == nullptr) {
    pipe_.enqueue(neighbour.local_rank);
    return Cell::piped;
  }
  set_place(cell, reinterpret_cast<std::uintptr_t>(start));
  offers_.push_back(&neighbour);
  return Cell::offered;
}

bool IntraNode::hear_answers() {
  const auto has_answered = [this](const Neighbour* neighbour) {
    const Cell& cell = *neighbour->to[parity()];
    const Cell::State answer = Cell::state_of(cell.stamp.load(std::memory_order_acquire));
    if (answer == Cell::piped) pipe_.enqueue(neighbour->local_rank);
    if (answer == Cell::taken) call_->traffic[Protocol::single_copy] += cell.bytes;
    return answer != Cell::offered ||
           neighbour->from[parity()]->interest_in(call_number_) == Cell::Interest::unwanted;
  };
  return std::erase_if(offers_, has_answered) > 0;
}

// Receiving

bool IntraNode::collect() {
  if (sources_left_ > 1) {
    // Looking at a cell too early takes its line from the sender. Small blocks lose nothing by waiting.
    if (call_->expected.largest_block() <= kCollectedTogetherBytes && !last_source_has_posted()) return false;
    prefetch_sources();
  } else if (sources_left_ == 1) {
    const std::span<const std::byte> likely = sources_.front()->last_block[parity()];
    if (likely.size() <= kCollectedTogetherBytes) prefetch_to_read(likely);
  }
  const std::uint64_t call_number = call_number_;
  // In place, a block may be overwritten only as far as it has been sent.
  const bool must_wait_for_pipe = call_->in_place() && !pipe_.is_idle();
  bool moved = false;
  Neighbour** next_left = sources_.data();
  for (Neighbour* source : std::span(sources_.data(), sources_left_)) {
    const Cell& cell = *source->from[call_number % 2];
    const std::uint64_t stamp = cell.stamp.load(std::memory_order_acquire);
    const Cell::State state = Cell::state_of(stamp);
    const bool is_posted = Cell::call_of(stamp) == call_number;
    bool is_in = false;
    if (is_posted && state != Cell::enclosed && state != Cell::in_outbox) {
      is_in = collect_large(*source, stamp, moved);
    } else if (is_posted && (!must_wait_for_pipe || cell.bytes <= pipe_.read_out(source->local_rank))) {
      const std::byte* block =
          state == Cell::enclosed ? cell.contents.data() : source->segment + place_in(cell);
      call_->deliver(source->rank, 0, {block, cell.bytes});
      source->last_block[call_number % 2] = {block, state == Cell::enclosed ? 0 : cell.bytes};
      is_in = moved = true;
    }
    if (!is_in) *next_left++ = source;
  }
  sources_left_ = static_cast<std::size_t>(next_left - sources_.data());
  if (sources_left_ > 0) return moved;

  // Whoever has posted this call has finished the one before.
  if (hears_from_all_) received_by_all_ = call_number - 1;
  group_.control(group_.local_rank()).received.store(call_number, std::memory_order_release);
  has_received_ = owes_ring_ = true;
  return true;
}

bool IntraNode::last_source_has_posted() const {
  const Cell& cell = *sources_[sources_left_ - 1]->from[parity()];
  return Cell::call_of(cell.stamp.load(std::memory_order_relaxed)) == call_number_;
}

// Each cell and each block is a miss in the cache, and these would otherwise come one after another.
void IntraNode::prefetch_sources() const {
  const std::span sources(sources_.data(), sources_left_);
  for (const Neighbour* source : sources) prefetch_to_read(source->from[parity()]);
  if (call_->expected.largest_block() <= kInlineBytes) return;
  const std::size_t share = kPrefetchedBytes / sources.size();
  for (const Neighbour* source : sources) {
    const Cell& cell = *source->from[parity()];
    if (cell.stamp.load(std::memory_order_acquire) != Cell::stamp_of(call_number_, Cell::in_outbox)) continue;
    prefetch_to_read({source->segment + place_in(cell), std::min(cell.bytes, share)});
  }
}

// True when the whole block is in.
bool IntraNode::collect_large(Neighbour& source, std::uint64_t stamp, bool& moved) {
  Cell& cell = *source.from[parity()];
  const Cell::State state = Cell::state_of(stamp);
  if (state == Cell::direct) {
    call_->announced.push_back({source.rank, cell.bytes});
    return moved = true;
  }
  if (state == Cell::offered) {
    const Cell::State answer = copy_once(source, cell);
    cell.stamp.store(Cell::stamp_of(call_number_, answer) | (stamp & Cell::kExpectsNothing),
                     std::memory_order_release);
    group_.events().notify_rank(source.local_rank);
    moved = true;
    return answer == Cell::taken;
  }
  const std::size_t writable = call_->in_place() ? pipe_.read_out(source.local_rank) : SIZE_MAX;
  const std::size_t piped =
      read_pipe(group_, source.local_rank, {cell.bytes, source.piped_bytes, writable}, *call_);
  moved |= piped != source.piped_bytes;
  source.piped_bytes = piped == cell.bytes ? 0 : piped;
  return piped == cell.bytes;
}

Cell::State IntraNode::copy_once(const Neighbour& source, const Cell& cell) {
  std::byte* destination = call_->receive.in_one_piece(source.rank);
  if (destination == nullptr || cell.bytes > call_->receive.bytes(source.rank)) return Cell::piped;
  const pid_t process = group_.segment(source.local_rank).name().process;
  if (read_from_process(process, place_in(cell), {destination, cell.bytes})) return Cell::taken;
  call_->traffic.note(Fallback::single_copy_denied);
  return Cell::piped;
}

}  // namespace carpool::runtime
