#include "runtime/engine/hierarchical/hierarchy.h"

#include <algorithm>

#include "common/hash.h"

namespace carpool::runtime {
namespace {

// Up to here every rank combines the notes itself, which costs less than a wait for the carrier.
constexpr std::size_t kMostCombinedByAll = 4 * kKiB;

}  // namespace

Meeting::Meeting(const Agreement& agreement, Network& network)
    : Task(agreement.ties_with(network)),
      layout_(*agreement.layout),
      team_(*agreement.team),
      plan_(agreement.meetings),
      rank_(agreement.rank()),
      node_(layout_.node_of(rank_)),
      board_(team_.board(), plan_.board_area),
      relay_(layout_, node_, network, std::max(plan_.board_area, plan_.note_bytes())),
      node_starts_(layout_.nodes() + 1) {
  desks_.reserve(team_.seats());
  for (int seat = 0; seat < team_.seats(); ++seat) desks_.emplace_back(team_.desk(seat), plan_.note_area);
}

std::size_t Meeting::piece_bytes(Agenda::Kind kind) const {
  if (kind == Agenda::reduction) return round_down(plan_.note_bytes(), Combiner::kLargestElement);
  return kind == Agenda::gather ? plan_.gather_piece(layout_) : plan_.note_bytes();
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
  if (is_broadcast()) return desks_[layout_.seat_of(agenda_.root)].signature(round_);
  Signature signature = signature_;
  for (const Desk& desk : desks_) signature = merged(signature, desk.signature(round_));
  return signature;
}

void Meeting::start(const Agenda& agenda, Call& call) {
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
                (agenda.kind == Agenda::reduction && combined > kMostCombinedByAll && plan_.board_area > 0);
  offset_ = 0;
  begin_round();
}

void Meeting::begin_round() {
  ++round_;
  stage_ = Stage::posting;
  next_unseen_seat_ = 0;
  end_of_posting_seats_ = team_.seats();
  if (!is_broadcast()) return;
  next_unseen_seat_ = layout_.seat_of(agenda_.root);
  end_of_posting_seats_ = next_unseen_seat_ + (layout_.node_of(agenda_.root) == node_ ? 1 : 0);
}

Progress Meeting::advance() {
  bool moved = false;
  while (stage_ != Stage::done && take_step()) moved = true;
  if (stage_ == Stage::done) return Progress::done;
  return moved || (stage_ == Stage::relaying && ties().network.poll()) ? Progress::moved : Progress::stuck;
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

News Meeting::wish() const {
  if (stage_ == Stage::reading) return {News::board};
  const bool lacks_notes = stage_ == Stage::collecting && next_unseen_seat_ < end_of_posting_seats_;
  return {lacks_notes ? News::notes : News::room};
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
  const std::uint64_t lead = Desk::lead_for(bytes, signature);
  if (finished_by_all_ + lead >= round_) return true;
  finished_by_all_ = round_;
  for (int seat = 0; seat < team_.seats(); ++seat)
    finished_by_all_ = std::min(finished_by_all_, team_.front(seat).finished.load(std::memory_order_acquire));
  return finished_by_all_ + lead >= round_;
}

bool Meeting::notes_are_in() {
  while (next_unseen_seat_ < end_of_posting_seats_ && desks_[next_unseen_seat_].has(round_))
    ++next_unseen_seat_;
  return next_unseen_seat_ == end_of_posting_seats_;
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
    const Desk& desk = desks_[team_.own_seat()];
    if (bytes > 0 && agenda_.kind == Agenda::gather) {
      call_->receive.read(rank_, offset_, desk.space(round_, bytes));
    } else if (bytes > 0) {
      call_->send.read(0, offset_, desk.space(round_, bytes));
    }
    desk.post(round_, bytes, signature_);
    if (team_.seats() > 1) call_->traffic[Road::arena] += bytes;
    // Whoever posts last sees all the notes, so that sleepers are woken once.
    if (team_.bell().anybody_sleeps() && notes_are_in()) team_.bell().announce({News::notes});
  }
  const bool collects = uses_board_ ? is_carrier() : !is_root;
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
    } else if (agenda_.kind == Agenda::reduction && is_carrier() && plan_.board_area > 0) {
      post_board(0, signature);  // A rank with a larger count looks there.
    }
    end_round(signature);
    return true;
  }
  std::span<std::byte> board;
  if (is_broadcast() && has_notes) {
    const Desk& desk = desks_[layout_.seat_of(agenda_.root)];
    board = desk.space(round_, desk.read(round_).size());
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
  team_.bell().announce({News::board});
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
  team_.front(team_.own_seat()).finished.store(round_, std::memory_order_release);
  team_.bell().announce({News::room});
  offset_ += piece_;
  stage_ = Stage::done;
  if (offset_ < largest_block_ && !is_refusal(signature)) begin_round();
}

void Meeting::read_notes() {
  if (agenda_.kind == Agenda::gather) {
    for (int seat = 0; seat < team_.seats(); ++seat) {
      if (seat != team_.own_seat()) call_->deliver(team_.rank(seat), offset_, desks_[seat].read(round_));
    }
  } else if (is_broadcast()) {
    call_->deliver(0, offset_, desks_[layout_.seat_of(agenda_.root)].read(round_));
  } else if (agenda_.kind == Agenda::reduction) {
    combined_.resize(share_of(rank_));
    combine_notes(combined_);
    call_->deliver(0, offset_, combined_);
  }
}

void Meeting::combine_notes(std::span<std::byte> result) const {
  copy_bytes(result.data(), desks_.back().space(round_, result.size()).data(), result.size());
  for (int seat = team_.seats() - 2; seat >= 0; --seat)
    agenda_.combiner->combine(desks_[seat].space(round_, result.size()).data(), result);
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
  for (int seat = 0; seat < team_.seats(); ++seat) {
    const std::span<const std::byte> note = desks_[seat].space(round_, share_of(team_.rank(seat)));
    next = std::copy(note.begin(), note.end(), next);
  }
}

}  // namespace carpool::runtime
