#include "exchange/node_exchange.h"

#include <algorithm>
#include <cstring>

#include "node/single_copy.h"
#include "route/layout.h"

namespace carpool {
namespace {

constexpr std::size_t kEnclosedBytes = sizeof(Cell::contents);

void set_place(Cell& cell, std::uintptr_t place) { std::memcpy(cell.contents.data(), &place, sizeof place); }

std::uintptr_t place_in(const Cell& cell) {
  std::uintptr_t place = 0;
  std::memcpy(&place, cell.contents.data(), sizeof place);
  return place;
}

std::size_t fitting_limit(const Team& team, Staging staging) {
  return round_down(staging.outbox() / static_cast<std::size_t>(std::max(1, team.seats() - 1)), kCacheLine);
}

std::vector<int> neighbours_in_order(const Team& team) {
  std::vector<int> seats;
  for (int step = 0; step < team.seats(); ++step) {
    const int partner = partner_in_step(step, team.own_seat(), team.seats());
    if (partner != team.own_seat()) seats.push_back(partner);
  }
  return seats;
}

}  // namespace

NodeExchange::Outbox::Outbox(NodeExchange& owner)
    : space(owner.team_.own_lease(), [this, &owner] { return owner.all_have_received(last_call); }) {}

NodeExchange::NodeExchange(Team& team, Staging staging, std::size_t arena_limit, bool single_copy)
    : team_(team),
      block_limit_(std::min(arena_limit, fitting_limit(team, staging))),
      single_copy_(single_copy),
      pipe_(team, staging.pipe()),
      neighbours_(neighbours_in_order(team)),
      known_received_(team.seats()),
      outboxes_{Outbox(*this), Outbox(*this)} {}

void NodeExchange::start(Call& call) {
  call_ = &call;
  ++call_number_;
  posted_ = false;
}

bool NodeExchange::advance() {
  if (!posted_) {
    if (!cells_are_free()) return false;
    post();
    return true;
  }
  bool moved = !sources_.empty() && collect();
  moved |= !offers_.empty() && hear_answers();
  moved |= !pipe_.is_idle() && pipe_.advance(*call_);
  return moved;
}

News NodeExchange::wish() const {
  const bool others_need_us = !posted_ || has_large_sources_ || !offers_.empty() || !pipe_.is_idle();
  return others_need_us ? News{News::anything} : News{News::post, sources_.back().seat};
}

// This call's cells and outbox were last used two calls ago.
bool NodeExchange::cells_are_free() {
  return std::all_of(neighbours_.begin(), neighbours_.end(), [this](int seat) {
    std::uint64_t& received = known_received_[seat];
    if (received + 2 < call_number_) received = team_.front(seat).received.load(std::memory_order_acquire);
    return received + 2 >= call_number_;
  });
}

bool NodeExchange::all_have_received(std::uint64_t call) const {
  return std::all_of(neighbours_.begin(), neighbours_.end(), [this, call](int seat) {
    return team_.front(seat).received.load(std::memory_order_acquire) >= call;
  });
}

std::size_t NodeExchange::outbox_bytes() const {
  std::size_t total = 0;
  if (call_->send.largest_block() <= kEnclosedBytes) return total;
  for (const int seat : neighbours_) {
    const std::size_t bytes = call_->send.bytes(team_.rank(seat));
    if (bytes > kEnclosedBytes && bytes <= block_limit_) total += round_up(bytes, kCacheLine);
  }
  return total;
}

void NodeExchange::post() {
  Outbox& outbox = outboxes_[call_number_ % 2];
  const std::size_t wanted = outbox_bytes();
  const bool has_outbox = wanted > 0 && outbox.space.try_hold(wanted);
  if (wanted > 0 && !has_outbox) call_->traffic.note(Detour::no_bulk_space);
  std::size_t place = has_outbox ? outbox.space.offset() : 0;

  const int own_seat = team_.own_seat();
  has_large_sources_ = false;
  for (const int seat : neighbours_) {
    const int rank = team_.rank(seat);
    const std::size_t bytes = call_->send.bytes(rank);
    Cell& cell = team_.cell(own_seat, seat, call_number_);
    Cell::State state = Cell::enclosed;
    if (bytes <= kEnclosedBytes) {
      if (bytes > 0) call_->send.read(rank, 0, {cell.contents.data(), bytes});
    } else if (bytes <= block_limit_ && has_outbox) {
      call_->send.read(rank, 0, {team_.segment(own_seat).at(place), bytes});
      set_place(cell, place);
      place += round_up(bytes, kCacheLine);
      state = Cell::in_outbox;
    } else {
      state = post_large(seat, cell);
    }
    cell.bytes = bytes;
    cell.stamp.store(Cell::stamp_of(call_number_, state), std::memory_order_release);
    if (state == Cell::offered) team_.bell().call(seat);
    if (state == Cell::enclosed || state == Cell::in_outbox) call_->traffic[Road::arena] += bytes;

    const std::size_t expected = call_->expected.bytes(rank);
    if (expected > 0) sources_.push_back({seat});
    has_large_sources_ |= expected > block_limit_;
  }
  if (has_outbox) {
    outbox.last_call = call_number_;
    outbox.space.park();
  }
  posted_ = true;
  if (sources_.empty()) team_.front(own_seat).received.store(call_number_, std::memory_order_release);
  team_.bell().announce({News::post, own_seat});
}

// Only the sender knows whether its block is one piece of host memory that will stay as it is.
Cell::State NodeExchange::post_large(int seat, Cell& cell) {
  const std::byte* start = call_->send.in_one_piece(team_.rank(seat));
  if (!single_copy_ || call_->in_place() || start == nullptr) {
    pipe_.enqueue(seat);
    return Cell::piped;
  }
  set_place(cell, reinterpret_cast<std::uintptr_t>(start));
  offers_.push_back(seat);
  return Cell::offered;
}

bool NodeExchange::collect() {
  bool moved = false;
  std::size_t left = 0;
  for (Source& source : sources_) {
    if (!collect_from(source, moved)) sources_[left++] = source;
  }
  sources_.resize(left);
  if (left == 0) {
    team_.front(team_.own_seat()).received.store(call_number_, std::memory_order_release);
    team_.bell().announce({News::receipt});
  }
  return moved;
}

// True when the whole block is in.
bool NodeExchange::collect_from(Source& source, bool& moved) {
  const int seat = source.seat;
  Cell& cell = team_.cell(seat, team_.own_seat(), call_number_);
  const std::uint64_t stamp = cell.stamp.load(std::memory_order_acquire);
  if (Cell::call_of(stamp) != call_number_) return false;
  known_received_[seat] = std::max(known_received_[seat], call_number_ - 1);

  // In place, a block may be overwritten only as far as it has been sent.
  const std::size_t writable = call_->in_place() ? pipe_.read_out(seat) : SIZE_MAX;
  const Cell::State state = Cell::state_of(stamp);
  if (state == Cell::piped) {
    const std::size_t before = source.piped_bytes;
    source.piped_bytes = read_pipe(team_, seat, before, writable, *call_);
    moved |= source.piped_bytes != before;
    return source.piped_bytes == cell.bytes;
  }
  if (cell.bytes > writable) return false;
  moved = true;
  if (state == Cell::offered) {
    const Cell::State answer = copy_once(seat, cell);
    cell.stamp.store(Cell::stamp_of(call_number_, answer), std::memory_order_release);
    team_.bell().call(seat);
    return answer == Cell::taken;
  }
  const std::byte* block = state == Cell::enclosed ? cell.contents.data() : team_.segment(seat).at(place_in(cell));
  call_->deliver(team_.rank(seat), 0, {block, cell.bytes});
  return true;
}

Cell::State NodeExchange::copy_once(int seat, const Cell& cell) {
  const int rank = team_.rank(seat);
  std::byte* destination = call_->receive.in_one_piece(rank);
  if (destination == nullptr || cell.bytes > call_->receive.bytes(rank)) return Cell::piped;
  if (read_from_process(team_.segment(seat).name().process, place_in(cell), {destination, cell.bytes})) {
    return Cell::taken;
  }
  call_->traffic.note(Detour::single_copy_denied);
  return Cell::piped;
}

bool NodeExchange::hear_answers() {
  return std::erase_if(offers_, [this](int seat) {
           const Cell& cell = team_.cell(team_.own_seat(), seat, call_number_);
           const Cell::State answer = Cell::state_of(cell.stamp.load(std::memory_order_acquire));
           if (answer == Cell::piped) pipe_.enqueue(seat);
           if (answer == Cell::taken) call_->traffic[Road::single_copy] += cell.bytes;
           return answer != Cell::offered;
         }) > 0;
}

}  // namespace carpool
