#include "runtime/engine/alltoall/intra_node.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/plan/layout.h"
#include "common/sys/single_copy.h"

namespace carpool::runtime {
namespace {

constexpr std::size_t kBatchedReceiveBytes = 512;
// Beyond this the processor's own prefetcher does as well.
constexpr std::size_t kPrefetchedBytes = 8 * kKiB;

void set_location(Mailbox& mailbox, std::uintptr_t location) {
  std::memcpy(mailbox.contents.data(), &location, sizeof location);
}

std::uintptr_t location_in(const Mailbox& mailbox) {
  std::uintptr_t location = 0;
  std::memcpy(&location, mailbox.contents.data(), sizeof location);
  return location;
}

std::size_t fitting_limit(const NodeGroup& group, Staging staging) {
  return round_down(staging.eager_buffer() / static_cast<std::size_t>(std::max(1, group.node_size() - 1)),
                    kCacheLine);
}

}  // namespace

IntraNode::EagerBuffer::EagerBuffer(IntraNode& owner)
    : space(owner.group_.own_region(), [this, &owner] { return owner.all_have_received(last_call); }) {}

IntraNode::IntraNode(NodeGroup& group, Staging staging, std::size_t arena_limit, bool single_copy)
    : group_(group),
      block_limit_(std::max(kInlineBytes, std::min(arena_limit, fitting_limit(group, staging)))),
      single_copy_(single_copy),
      pipeline_(group, staging.pipeline()),
      eager_buffers_{EagerBuffer(*this), EagerBuffer(*this)},
      sources_(group.node_size()) {
  const int own = group.local_rank();
  for (int step = 0; step < group.node_size(); ++step) {
    const int local_rank = partner_in_step(step, own, group.node_size());
    if (local_rank == own) continue;
    neighbours_.push_back({local_rank,
                           group.rank(local_rank),
                           {&group.mailbox(own, local_rank, 0), &group.mailbox(own, local_rank, 1)},
                           {&group.mailbox(local_rank, own, 0), &group.mailbox(local_rank, own, 1)},
                           group.segment(local_rank).at(0)});
  }
}

void IntraNode::start(CollectiveArgs& call) {
  call_ = &call;
  ++call_number_;
  has_posted_ = has_received_ = false;
}

bool IntraNode::advance() {
  bool moved = !has_received_ && receive_blocks();
  // Notifying has a fence, which waits for our stores. So it comes after the first poll of the mailboxes.
  if (std::exchange(must_notify_, false)) group_.events().notify({Event::post, group_.local_rank()});
  moved |= !rendezvous_.empty() && poll_replies();
  moved |= !pipeline_.is_idle() && pipeline_.advance(*call_, call_number_);
  return moved;
}

Event IntraNode::awaited_event() const {
  if (!has_posted_ || !rendezvous_.empty() || !pipeline_.is_idle()) return {Event::anything};
  // A neighbour that needs a reply, or space in its pipeline, wakes this rank with notify_rank.
  return {Event::post, sources_[sources_left_ - 1]->local_rank};
}

bool IntraNode::all_have_received(std::uint64_t call) const {
  return std::ranges::all_of(neighbours_, [this, call](const Neighbour& neighbour) {
    return group_.control(neighbour.local_rank).received.load(std::memory_order_acquire) >= call;
  });
}

// Sending

bool IntraNode::try_to_post() {
  // This call's mailboxes and eager buffer were last used two calls ago.
  if (received_by_all_ + 2 < call_number_ && !all_have_received(call_number_ - 2)) return false;

  // A single neighbour is already spinning on its mailbox, and would only take the cache line back.
  if (neighbours_.size() > 1) {
    for (const Neighbour& neighbour : neighbours_) prefetch_to_write(neighbour.to[parity()]);
  }
  EagerBuffer& eager = eager_buffers_[parity()];
  const std::size_t wanted = eager_bytes();
  if (wanted == 0 || !eager.space.try_acquire(wanted)) {
    if (wanted > 0) call_->traffic.note(Fallback::no_bulk_space);
    post(nullptr, Stores::ordinary);
    return true;
  }
  std::byte* space = group_.segment(group_.local_rank()).at(eager.space.offset());
  const bool may_stream = wanted >= StoreSelector::kSmallestStreamedBlock * neighbours_.size();
  const Stores stores = may_stream ? store_selector_.start() : Stores::ordinary;
  if (stores == Stores::ordinary) prefetch_to_write({space, std::min(wanted, kPrefetchedBytes)});
  post(space, stores);
  if (may_stream) store_selector_.finish(wanted);
  eager.last_call = call_number_;
  eager.space.release();
  return true;
}

std::size_t IntraNode::eager_bytes() const {
  std::size_t total = 0;
  if (call_->send.largest_block() <= kInlineBytes) return total;
  for (const Neighbour& neighbour : neighbours_) {
    const std::size_t bytes = call_->config.on_node(call_->send.bytes(neighbour.rank));
    if (bytes > kInlineBytes && bytes <= block_limit_) total += round_up(bytes, kCacheLine);
  }
  return total;
}

void IntraNode::post(std::byte* eager, Stores stores) {
  // Local copies, since the compiler must assume that every store of bytes changes the members.
  const Buffer send = call_->send;
  const Buffer expected = call_->expected();
  const Config config = call_->config;
  const std::uint64_t call_number = call_number_;
  const std::byte* own_segment = group_.segment(group_.local_rank()).at(0);
  Neighbour** next_source = sources_.data();
  std::size_t staged = 0;
  // Any mailbox may then announce a direct message, which must be received.
  const bool reads_every_mailbox = config.node_limit != SIZE_MAX && !call_->are_equal;
  for (Neighbour& neighbour : neighbours_) {
    const std::size_t bytes = send.bytes(neighbour.rank);
    Mailbox& mailbox = *neighbour.to[call_number % 2];
    Mailbox::State state = Mailbox::inlined;
    if (bytes > config.node_limit) {
      state = Mailbox::direct;
    } else if (bytes <= kInlineBytes) {
      if (bytes > 0) send.read(neighbour.rank, 0, {mailbox.contents.data(), bytes});
      staged += bytes;
    } else if (bytes <= block_limit_ && eager != nullptr) {
      copy_to_eager_buffer(neighbour.rank, {eager, bytes}, stores);
      set_location(mailbox, static_cast<std::uintptr_t>(eager - own_segment));
      eager += round_up(bytes, kCacheLine);
      staged += bytes;
      state = Mailbox::eager;
    } else {
      state = post_large(neighbour, mailbox);
    }
    mailbox.bytes = bytes;
    const bool is_source = reads_every_mailbox || config.on_node(expected.bytes(neighbour.rank)) > 0;
    mailbox.stamp.store(Mailbox::stamp_of(call_number, state) | (is_source ? 0 : Mailbox::kExpectsNothing),
                        std::memory_order_release);
    if (is_source) *next_source++ = &neighbour;
  }
  call_->traffic[Protocol::arena] += staged;
  sources_left_ = static_cast<std::size_t>(next_source - sources_.data());
  all_are_sources_ = sources_left_ == neighbours_.size();
  for (const Neighbour* receiver : rendezvous_) group_.events().notify_rank(receiver->local_rank);
  has_posted_ = must_notify_ = true;
}

void IntraNode::copy_to_eager_buffer(int rank, std::span<std::byte> space, Stores stores) const {
  const std::byte* block = stores == Stores::streaming ? call_->send.in_one_piece(rank) : nullptr;
  if (block != nullptr) {
    stream_to(space.data(), {block, space.size()});
  } else {
    call_->send.read(rank, 0, space);
  }
}

// Only the sender knows whether its block is contiguous host memory that the call does not overwrite.
Mailbox::State IntraNode::post_large(const Neighbour& neighbour, Mailbox& mailbox) {
  const std::byte* start = call_->send.in_one_piece(neighbour.rank);
  if (!single_copy_ || call_->in_place || start == nullptr) {
    pipeline_.enqueue(neighbour.local_rank);
    return Mailbox::piped;
  }
  set_location(mailbox, reinterpret_cast<std::uintptr_t>(start));
  rendezvous_.push_back(&neighbour);
  return Mailbox::rendezvous;
}

bool IntraNode::poll_replies() {
  const auto has_replied = [this](const Neighbour* neighbour) {
    const Mailbox& mailbox = *neighbour->to[parity()];
    const Mailbox::State reply = Mailbox::state_of(mailbox.stamp.load(std::memory_order_acquire));
    if (reply == Mailbox::piped) pipeline_.enqueue(neighbour->local_rank);
    if (reply == Mailbox::copied) call_->traffic[Protocol::single_copy] += mailbox.bytes;
    return reply != Mailbox::rendezvous ||
           neighbour->from[parity()]->interest_in(call_number_) == Mailbox::Interest::unwanted;
  };
  return std::erase_if(rendezvous_, has_replied) > 0;
}

// Receiving

bool IntraNode::receive_blocks() {
  if (sources_left_ > 1) {
    // Polling a mailbox too early takes its cache line from the sender. Small blocks lose nothing by waiting.
    if (call_->expected().largest_block() <= kBatchedReceiveBytes && !last_source_has_posted()) return false;
    prefetch_sources();
  } else if (sources_left_ == 1) {
    const std::span<const std::byte> likely = sources_.front()->last_block[parity()];
    if (likely.size() <= kBatchedReceiveBytes) prefetch_to_read(likely);
  }
  const std::uint64_t call_number = call_number_;
  // In place, a block may be overwritten only as far as it has been sent.
  const bool must_wait_for_pipeline = call_->in_place && !pipeline_.is_idle();
  bool moved = false;
  Neighbour** next_left = sources_.data();
  for (Neighbour* source : std::span(sources_.data(), sources_left_)) {
    const Mailbox& mailbox = *source->from[call_number % 2];
    const std::uint64_t stamp = mailbox.stamp.load(std::memory_order_acquire);
    const Mailbox::State state = Mailbox::state_of(stamp);
    const bool is_posted = Mailbox::call_of(stamp) == call_number;
    bool is_received = false;
    if (is_posted && state != Mailbox::inlined && state != Mailbox::eager) {
      is_received = receive_large(*source, stamp, moved);
    } else if (is_posted &&
               (!must_wait_for_pipeline || mailbox.bytes <= pipeline_.sent_bytes(source->local_rank))) {
      const std::byte* block =
          state == Mailbox::inlined ? mailbox.contents.data() : source->segment + location_in(mailbox);
      call_->deliver(source->rank, 0, {block, mailbox.bytes});
      source->last_block[call_number % 2] = {block, state == Mailbox::inlined ? 0 : mailbox.bytes};
      is_received = moved = true;
    }
    if (!is_received) *next_left++ = source;
  }
  sources_left_ = static_cast<std::size_t>(next_left - sources_.data());
  if (sources_left_ > 0) return moved;

  // A rank that has posted this call has finished the previous one.
  if (all_are_sources_) received_by_all_ = call_number - 1;
  group_.control(group_.local_rank()).received.store(call_number, std::memory_order_release);
  has_received_ = must_notify_ = true;
  return true;
}

bool IntraNode::last_source_has_posted() const {
  const Mailbox& mailbox = *sources_[sources_left_ - 1]->from[parity()];
  return Mailbox::call_of(mailbox.stamp.load(std::memory_order_relaxed)) == call_number_;
}

// Overlaps the cache misses on the mailboxes and blocks.
void IntraNode::prefetch_sources() const {
  const std::span sources(sources_.data(), sources_left_);
  for (const Neighbour* source : sources) prefetch_to_read(source->from[parity()]);
  if (call_->expected().largest_block() <= kInlineBytes) return;
  const std::size_t share = kPrefetchedBytes / sources.size();
  for (const Neighbour* source : sources) {
    const Mailbox& mailbox = *source->from[parity()];
    if (mailbox.stamp.load(std::memory_order_acquire) != Mailbox::stamp_of(call_number_, Mailbox::eager))
      continue;
    prefetch_to_read({source->segment + location_in(mailbox), std::min(mailbox.bytes, share)});
  }
}

// True when the whole block has been received.
bool IntraNode::receive_large(Neighbour& source, std::uint64_t stamp, bool& moved) {
  Mailbox& mailbox = *source.from[parity()];
  const Mailbox::State state = Mailbox::state_of(stamp);
  if (state == Mailbox::direct) {
    call_->announced.push_back({source.rank, mailbox.bytes});
    return moved = true;
  }
  if (state == Mailbox::rendezvous) {
    const Mailbox::State reply = try_single_copy(source, mailbox);
    mailbox.stamp.store(Mailbox::stamp_of(call_number_, reply) | (stamp & Mailbox::kExpectsNothing),
                        std::memory_order_release);
    group_.events().notify_rank(source.local_rank);
    moved = true;
    return reply == Mailbox::copied;
  }
  const std::size_t writable = call_->in_place ? pipeline_.sent_bytes(source.local_rank) : SIZE_MAX;
  const std::size_t piped =
      read_pipeline(group_, source.local_rank, {mailbox.bytes, source.piped_bytes, writable}, *call_);
  moved |= piped != source.piped_bytes;
  source.piped_bytes = piped == mailbox.bytes ? 0 : piped;
  return piped == mailbox.bytes;
}

Mailbox::State IntraNode::try_single_copy(const Neighbour& source, const Mailbox& mailbox) {
  std::byte* destination = call_->receive.in_one_piece(source.rank);
  if (destination == nullptr || mailbox.bytes > call_->receive.bytes(source.rank)) return Mailbox::piped;
  const pid_t process = group_.segment(source.local_rank).name().process;
  if (read_from_process(process, location_in(mailbox), {destination, mailbox.bytes})) return Mailbox::copied;
  call_->traffic.note(Fallback::single_copy_denied);
  return Mailbox::piped;
}

}  // namespace carpool::runtime
