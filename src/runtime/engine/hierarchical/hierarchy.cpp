#include "runtime/engine/hierarchical/hierarchy.h"

#include <algorithm>

#include "common/hash.h"

namespace carpool::runtime {
namespace {

// Up to here every rank combines the notes itself, which costs less than a wait for the leader.
constexpr std::size_t kMostCombinedByAll = 4 * kKiB;

}  // namespace

Meeting::Meeting(const TeamConfig& team_config, Network& network)
    : Task(team_config.wait_context_with(network)),
      layout_(*team_config.layout),
      group_(*team_config.group),
      plan_(team_config.hierarchy),
      rank_(team_config.rank()),
      node_(layout_.node_of(rank_)),
      board_(group_.board(), plan_.result_area),
      relay_(layout_, node_, network, std::max(plan_.result_area, plan_.slot_bytes())),
      node_starts_(layout_.nodes() + 1) {
  desks_.reserve(group_.node_size());
  for (int local_rank = 0; local_rank < group_.node_size(); ++local_rank)
    desks_.emplace_back(group_.slot_ring(local_rank), plan_.slot_area);
}

std::size_t Meeting::piece_bytes(Agenda::Kind kind) const {
  if (kind == Agenda::reduction) return round_down(plan_.slot_bytes(), Combiner::kLargestElement);
  return kind == Agenda::gather ? plan_.gather_piece(layout_) : plan_.slot_bytes();
}

std::size_t Meeting::gathered_bytes() const {
  std::size_t total = 0;
  for (int rank = 0; rank < layout_.ranks(); ++rank) total += call_->receive.bytes(rank);
  return total;
}

Signature Meeting::own_signature() const {
  if (agenda_.declines) return kDeclined;
  if (agenda_.kind != Agenda::gather) return static_cast<Signature>(largest_block_);
  std::uint64_t digest = 1;
  for (int rank = 0; rank < layout_.ranks(); ++rank) digest = hash_word(digest, call_->receive.bytes(rank));
  return static_cast<Signature>(digest >> 33U);
}

Signature Meeting::signature_of_notes() const {
  if (is_broadcast()) return desks_[layout_.local_rank_of(agenda_.root)].signature(round_);
  Signature signature = signature_;
  for (const SlotRing& slot_ring : desks_) signature = merged(signature, slot_ring.signature(round_));
  return signature;
}

void Meeting::start(const Agenda& agenda, CollectiveArgs& call) {
  agenda_ = agenda;
  call_ = &call;
  largest_block_ = agenda.kind == Agenda::barrier || agenda.declines ? 0 : call.receive.largest_block();
  signature_ = own_signature();
  stuck_since_.reset();
  piece_ = piece_bytes(agenda.kind);
  if (agenda.kind == Agenda::gather && !agenda.declines) {
    if (largest_block_ > piece_) piece_ = plan_.gather_piece(layout_, largest_block_, gathered_bytes());
    if (!call.in_place()) call.copy_own_block(0, rank_);
  }
  const std::size_t combined = std::min(piece_, largest_block_) * desks_.size();
  uses_board_ = layout_.nodes() > 1 ||
                (agenda.kind == Agenda::reduction && combined > kMostCombinedByAll && plan_.result_area > 0);
  offset_ = 0;
  begin_round();
}

void Meeting::begin_round() {
  ++round_;
  stage_ = Stage::posting;
  next_unseen_local_rank_ = 0;
  end_of_posting_local_ranks_ = group_.node_size();
  if (!is_broadcast()) return;
  next_unseen_local_rank_ = layout_.local_rank_of(agenda_.root);
  end_of_posting_local_ranks_ = next_unseen_local_rank_ + (layout_.node_of(agenda_.root) == node_ ? 1 : 0);
}

Progress Meeting::advance() {
  bool moved = false;
  while (stage_ != Stage::done && take_step()) moved = true;
  if (stage_ == Stage::done) return Progress::done;
  return moved || (stage_ == Stage::relaying && wait_context().network.poll()) ? Progress::moved
                                                                               : Progress::stuck;
}

bool Meeting::take_step() {
  switch (stage_) {
    case Stage::posting: return post();
    case Stage::collecting: return collect();
    case Stage::relaying: return relay();
    case Stage::publishing: return publish();
    default: return read_board();
  }
}

Event Meeting::awaited_event() const {
  if (stage_ == Stage::reading) return {Event::result};
  const bool lacks_notes =
      stage_ == Stage::collecting && next_unseen_local_rank_ < end_of_posting_local_ranks_;
  return {lacks_notes ? Event::slots : Event::room};
}

std::size_t Meeting::share_of(int rank) const {
  const std::size_t bytes = agenda_.kind == Agenda::gather ? call_->receive.bytes(rank) : largest_block_;
  return std::min(piece_, bytes - std::min(bytes, offset_));
}

bool Meeting::has_lost_patience() {
  const auto now = std::chrono::steady_clock::now();
  if (!stuck_since_) stuck_since_ = now;
  return now - *stuck_since_ > agenda_.patience;
}

bool Meeting::has_room_for(std::size_t bytes, Signature signature) {
  const std::uint64_t lead = SlotRing::lead_for(bytes, signature);
  if (finished_by_all_ + lead >= round_) return true;
  finished_by_all_ = round_;
  for (int local_rank = 0; local_rank < group_.node_size(); ++local_rank)
    finished_by_all_ =
        std::min(finished_by_all_, group_.control(local_rank).finished.load(std::memory_order_acquire));
  return finished_by_all_ + lead >= round_;
}

bool Meeting::notes_are_in() {
  while (next_unseen_local_rank_ < end_of_posting_local_ranks_ && desks_[next_unseen_local_rank_].has(round_))
    ++next_unseen_local_rank_;
  return next_unseen_local_rank_ == end_of_posting_local_ranks_;
}

bool Meeting::post() {
  const bool is_root = is_broadcast() && rank_ == agenda_.root;
  if (is_root || !is_broadcast()) {
    const std::size_t bytes = is_refusal(signature_) ? 0 : share_of(rank_);
    if (!has_room_for(bytes, signature_)) {
      // The MPI would let this root go on, and its readers may be waiting for what it does next.
      if (!is_root || offset_ > 0 || signature_ == kReadersLag || !has_lost_patience()) return false;
      signature_ = kReadersLag;
      return true;
    }
    const SlotRing& slot_ring = desks_[group_.local_rank()];
    if (bytes > 0 && agenda_.kind == Agenda::gather) {
      call_->receive.read(rank_, offset_, slot_ring.space(round_, bytes));
    } else if (bytes > 0) {
      call_->send.read(0, offset_, slot_ring.space(round_, bytes));
    }
    slot_ring.post(round_, bytes, signature_);
    if (group_.node_size() > 1) call_->traffic[Protocol::arena] += bytes;
    // Whoever posts last sees all the notes, so that sleepers are woken once.
    if (group_.events().has_waiters() && notes_are_in()) group_.events().notify({Event::slots});
  }
  const bool collects = uses_board_ ? is_leader() : !is_root;
  stage_ = collects ? Stage::collecting : Stage::reading;
  if (is_root && !collects) end_round(signature_);
  return true;
}

bool Meeting::collect() {
  if (!notes_are_in()) return false;
  const bool has_notes = !is_broadcast() || layout_.node_of(agenda_.root) == node_;
  const Signature signature = has_notes ? signature_of_notes() : 0;
  if (!uses_board_) {
    if (!is_refusal(signature)) {
      read_notes();
    } else if (agenda_.kind == Agenda::reduction && is_leader() && plan_.result_area > 0) {
      post_board(0, signature);  // A rank with a larger count looks there.
    }
    end_round(signature);
    return true;
  }
  std::span<std::byte> board;
  if (is_broadcast() && has_notes) {
    const SlotRing& slot_ring = desks_[layout_.local_rank_of(agenda_.root)];
    board = slot_ring.space(round_, slot_ring.read(round_).size());
  } else if (!is_broadcast() && !is_refusal(signature)) {
    // All have posted this round, so the board's space is free.
    board_bytes_ = lay_out_board();
    board = board_.space(round_, board_bytes_);
    fill_board(board);
  }
  relay_.start({agenda_, signature, board, node_starts_, &call_->traffic});
  stage_ = Stage::relaying;
  return true;
}

bool Meeting::relay() {
  const bool moved = relay_.advance();
  if (!relay_.is_done()) return moved;
  stage_ = Stage::publishing;
  return true;
}

bool Meeting::publish() {
  const Signature signature = relay_.signature();
  if (is_broadcast()) {
    const std::span<const std::byte> bytes = relay_.broadcast_bytes();
    if (!has_room_for(bytes.size(), signature)) return false;
    board_bytes_ = bytes.size();
    std::copy(bytes.begin(), bytes.end(), board_.space(round_, board_bytes_).begin());
  }
  post_board(is_refusal(signature) ? 0 : board_bytes_, signature);
  stage_ = Stage::reading;
  return true;
}

void Meeting::post_board(std::size_t bytes, Signature signature) {
  board_.post(round_, bytes, signature);
  group_.events().notify({Event::result});
}

bool Meeting::read_board() {
  if (!board_.has(round_)) return false;
  const Signature signature = board_.signature(round_);
  std::span<const std::byte> board = board_.read(round_);
  if (agenda_.kind == Agenda::gather && !is_refusal(signature)) {
    for (int node = 0; node < layout_.nodes(); ++node) {
      for (const int rank : layout_.members(node)) {
        const std::size_t bytes = std::min(share_of(rank), board.size());
        if (rank != rank_) call_->deliver(rank, offset_, board.first(bytes));
        board = board.subspan(bytes);
      }
    }
  } else if (agenda_.kind == Agenda::reduction || (is_broadcast() && rank_ != agenda_.root)) {
    call_->deliver(0, offset_, board);
  }
  end_round(signature);
  return true;
}

void Meeting::end_round(Signature signature) {
  call_->signature = signature;
  if (is_broadcast()) largest_block_ = signature;
  // Whoever has posted this round has finished the one before.
  if (!is_broadcast()) finished_by_all_ = round_ - 1;
  group_.control(group_.local_rank()).finished.store(round_, std::memory_order_release);
  group_.events().notify({Event::room});
  offset_ += piece_;
  stage_ = Stage::done;
  if (offset_ < largest_block_ && !is_refusal(signature)) begin_round();
}

void Meeting::read_notes() {
  if (agenda_.kind == Agenda::gather) {
    for (int local_rank = 0; local_rank < group_.node_size(); ++local_rank) {
      if (local_rank != group_.local_rank())
        call_->deliver(group_.rank(local_rank), offset_, desks_[local_rank].read(round_));
    }
  } else if (is_broadcast()) {
    call_->deliver(0, offset_, desks_[layout_.local_rank_of(agenda_.root)].read(round_));
  } else if (agenda_.kind == Agenda::reduction) {
    combined_.resize(share_of(rank_));
    combine_notes(combined_);
    call_->deliver(0, offset_, combined_);
  }
}

void Meeting::combine_notes(std::span<std::byte> result) const {
  copy_bytes(result.data(), desks_.back().space(round_, result.size()).data(), result.size());
  for (int local_rank = group_.node_size() - 2; local_rank >= 0; --local_rank)
    agenda_.combiner->combine(desks_[local_rank].space(round_, result.size()).data(), result);
}

std::size_t Meeting::lay_out_board() {
  if (agenda_.kind != Agenda::gather) return share_of(rank_);
  std::size_t end = 0;
  for (int node = 0; node < layout_.nodes(); ++node) {
    for (const int rank : layout_.members(node)) end += share_of(rank);
    node_starts_[node + 1] = end;
  }
  return end;
}

void Meeting::fill_board(std::span<std::byte> board) const {
  if (agenda_.kind == Agenda::reduction) {
    combine_notes(board);
    return;
  }
  if (agenda_.kind != Agenda::gather) return;
  std::byte* next = board.data() + node_starts_[node_];
  for (int local_rank = 0; local_rank < group_.node_size(); ++local_rank) {
    const std::span<const std::byte> note =
        desks_[local_rank].space(round_, share_of(group_.rank(local_rank)));
    next = std::copy(note.begin(), note.end(), next);
  }
}

}  // namespace carpool::runtime
