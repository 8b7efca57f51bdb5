// The steps of a hierarchical collective within a node. In each round a rank may post one piece of its block
// to its own slot, and the leader may publish one to the node's result buffer. A block that does not fit a
// slot takes several rounds.
// Ranks agree because every slot bears a signature, which each step merges into the call's. After a refusal
// no step moves a byte, and its round is the last.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "runtime/engine/collective_args.h"
#include "runtime/engine/progress/steps.h"
#include "runtime/engine/team_config.h"

namespace carpool::runtime {

class NodeLevel {
  using Clock = std::chrono::steady_clock;

  auto read(const SlotRing& ring, Event::Kind awaited, bool follows_fan_in) {
    return step_when(
        awaited, [this, &ring] { return ring.has(round_); },
        [this, &ring, follows_fan_in] {
          call_->signature = ring.signature(round_);
          if (follows_fan_in) note_all_posted();
          return ring.read(round_);
        });
  }

 public:
  // Some local ranks.
  struct Members {
    int first;
    int end;
    int stride = 1;
  };

  NodeLevel(NodeGroup& group, const HierarchyPlan& plan)
      : group_(group), results_(group.result_ring(), plan.result_area) {
    slots_.reserve(group.node_size());
    for (int member = 0; member < size(); ++member)
      slots_.emplace_back(group.slot_ring(member), plan.slot_area);
  }

  int size() const { return group_.node_size(); }
  int local_rank() const { return group_.local_rank(); }
  bool is_leader() const { return local_rank() == 0; }
  Members all() const { return {0, size()}; }

  // Opens the first round. Each moves up to `piece` bytes of every block.
  void begin(CollectiveArgs& call, std::size_t signature, std::size_t piece) {
    call.signature = call.declines ? kDeclined : static_cast<Signature>(signature);
    call_ = &call;
    piece_ = piece;
    offset_ = 0;
    ++round_;
  }

  // True if it has opened another round, because the largest block has more bytes.
  bool end_round(std::size_t largest_block) {
    group_.control(group_.local_rank()).finished.store(round_, std::memory_order_release);
    group_.events().notify({Event::room});
    offset_ += piece_;
    if (offset_ >= largest_block || is_refused()) return false;
    ++round_;
    return true;
  }

  bool is_refused() const { return is_refusal(call_->signature); }
  // Where this round's piece starts in every block, and its size in a block of so many bytes.
  std::size_t offset() const { return offset_; }
  std::size_t piece_of(std::size_t bytes) const { return std::min(piece_, bytes - std::min(bytes, offset_)); }

  // Posts so many bytes, which `fill` writes. Their reader waits for all of `posters`.
  auto post(std::size_t wanted_bytes, Members posters, auto fill) {
    const std::size_t bytes = is_refused() ? 0 : wanted_bytes;
    return step_when(
        Event::room, [this, bytes] { return has_room_for(bytes); },
        [this, bytes, posters, fill] {
          fill_slot(bytes, fill);
          posted_by_all_ = round_;
          // Whoever posts last sees all the slots, so that waiters are woken once.
          Members unseen = posters;
          if (group_.events().has_waiters() && have_posted(unseen)) group_.events().notify({Event::slots});
        });
  }

  // For every rank of the node: posts this round's piece of a block.
  auto post(const Buffer& buffer, int block, Members posters) {
    return post(is_refused() ? 0 : piece_of(buffer.bytes(block)), posters,
                [this, &buffer, block](std::span<std::byte> space) { buffer.read(block, offset_, space); });
  }

  // For a rank whose readers wait for no other. It may run some rounds ahead of them.
  auto post_alone(const Buffer& buffer) {
    const auto bytes = [this, &buffer] { return is_refused() ? 0 : piece_of(buffer.bytes(0)); };
    const auto is_ready = [this, bytes, stuck_since = std::optional<Clock::time_point>()]() mutable {
      if (has_room_for(bytes())) return true;
      if (!stuck_since) stuck_since = Clock::now();
      // The MPI would let this root go on, and its readers may be waiting for what it does next.
      if (offset_ == 0 && Clock::now() - *stuck_since > call_->patience) call_->signature = kReadersLag;
      return has_room_for(bytes());
    };
    return step_when(Event::room, is_ready, [this, &buffer, bytes] {
      fill_slot(bytes(), [&](std::span<std::byte> space) { buffer.read(0, offset_, space); });
      group_.events().notify({Event::slots});
    });
  }

  // Waits until these ranks have posted.
  auto fan_in(Members posters) {
    return step_when(
        Event::slots, [this, unseen = posters]() mutable { return have_posted(unseen); },
        [this, posters] {
          for (int member = posters.first; member < posters.end; member += posters.stride)
            call_->signature = merged(call_->signature, slots_[member].signature(round_));
          // With a stride, each has waited for the ranks up to the next.
          if (posters.first == 0 && posters.end == size()) note_all_posted();
        });
  }

  // After the fan-in.
  std::span<const std::byte> slot(int local_rank) const { return slots_[local_rank].read(round_); }

  // Waits for the slot of a root that posts alone, and takes over its signature.
  auto read_slot(int local_rank) { return read(slots_[local_rank], Event::slots, false); }

  // For the leader, after the fan-in, which shows that the buffer is free. It is empty after a refusal.
  std::span<std::byte> result_buffer(std::size_t bytes) const {
    return results_.space(round_, is_refused() ? 0 : bytes);
  }

  // For the leader: the result buffer now holds so many bytes.
  void publish(std::size_t bytes) {
    results_.post(round_, is_refused() ? 0 : bytes, call_->signature);
    group_.events().notify({Event::result});
  }

  // The same without a fan-in, so that the readers of earlier rounds may still need the buffer.
  auto publish_copy(std::span<const std::byte> bytes) {
    return step_when(
        Event::room, [this, size = bytes.size()] { return has_room_for(size); },
        [this, bytes] {
          std::ranges::copy(bytes, results_.space(round_, bytes.size()).begin());
          publish(bytes.size());
        });
  }

  // Waits for what the leader publishes, and takes over its signature.
  auto fan_out() { return read(results_, Event::result, posted_by_all_ == round_); }

 private:
  bool has_room_for(std::size_t bytes) {
    const std::uint64_t lead = SlotRing::lead_for(bytes, call_->signature);
    if (finished_by_all_ + lead >= round_) return true;
    finished_by_all_ = round_;
    for (int member = 0; member < size(); ++member)
      finished_by_all_ =
          std::min(finished_by_all_, group_.control(member).finished.load(std::memory_order_acquire));
    return finished_by_all_ + lead >= round_;
  }

  void fill_slot(std::size_t bytes, const auto& fill) {
    const SlotRing& own = slots_[local_rank()];
    if (bytes > 0) fill(own.space(round_, bytes));
    own.post(round_, bytes, call_->signature);
    if (size() > 1) call_->traffic[Protocol::arena] += bytes;
  }

  // Takes those that have from the front.
  bool have_posted(Members& unseen) const {
    while (unseen.first < unseen.end && slots_[unseen.first].has(round_)) unseen.first += unseen.stride;
    return unseen.first >= unseen.end;
  }

  // Whoever has posted this round has finished the one before.
  void note_all_posted() { finished_by_all_ = round_ - 1; }

  NodeGroup& group_;
  std::vector<SlotRing> slots_;  // By local rank.
  SlotRing results_;

  CollectiveArgs* call_ = nullptr;
  std::size_t piece_ = 0;
  std::size_t offset_ = 0;
  std::uint64_t round_ = 0;
  std::uint64_t posted_by_all_ = 0;    // The last round in which a result would show that all have posted.
  std::uint64_t finished_by_all_ = 0;  // As far as is known without a look.
};

}  // namespace carpool::runtime
