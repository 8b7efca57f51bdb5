#include "simulation/fabric.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/format.h"
#include "common/plan/work_cost.h"
#include "common/units.h"

namespace carpool::testing {
namespace s4u = simgrid::s4u;
namespace {

// Slingshot's FI_CXI_RDZV_THRESHOLD.
constexpr std::int64_t kEagerBytes = 16 * kKiB;
// SimGrid solves its flows once for all events at the same time, so times are rounded to this tick.
constexpr double kTick = 0.25e-6;
constexpr double kLongestUnseenWork = 2e-6;

}  // namespace

Network::Request Fabric::Port::send(int rank, MessageClass message_class, const Message& message) {
  work(0.5 / fabric_.machine_.rank_messages_per_second);
  catch_up();
  ++unfinished_;
  const Shared transfer = fabric_.match(rank_, rank, message_class, &Transfer::send_request);
  transfer->send_request = ++last_request_;
  transfer->sent = message;
  if (transfer->is_eager()) {
    const auto* start = static_cast<const std::byte*>(message.start);
    if (start != nullptr) transfer->eager_copy.assign(start, start + message.count);
    fabric_.end(rank_, last_request_);
  }
  if (transfer->is_eager() || transfer->receive_request != 0) fabric_.dispatch(transfer);
  return last_request_;
}

Network::Request Fabric::Port::receive(int rank, MessageClass message_class, const Message& message) {
  work(0.5 / fabric_.machine_.rank_messages_per_second);
  catch_up();
  ++unfinished_;
  const Shared transfer = fabric_.match(rank, rank_, message_class, &Transfer::receive_request);
  transfer->receive_request = ++last_request_;
  transfer->space = message;
  if (transfer->has_arrived) fabric_.finish(*transfer);
  if (transfer->send_request != 0 && !transfer->is_eager()) fabric_.dispatch(transfer);
  return last_request_;
}

bool Fabric::Port::poll() {
  unfinished_ -= ended_.size();
  seen_.insert(seen_.end(), ended_.begin(), ended_.end());
  return !std::exchange(ended_, {}).empty();
}

void Fabric::Port::work(double seconds) {
  owed_seconds_ += seconds;
  if (owed_seconds_ < kLongestUnseenWork) return;
  catch_up();
  notify_neighbours();
}

void Fabric::Port::catch_up() {
  const double now = s4u::Engine::get_clock();
  const double then = std::round((now + owed_seconds_) / kTick) * kTick;
  if (then < now + kTick / 16) return;
  owed_seconds_ -= then - now;
  s4u::this_actor::sleep_until(then);
}

void Fabric::Port::wait() {
  if (!has_event_) {
    is_waiting_ = true;
    wake_up_->acquire();
  }
  has_event_ = false;
}

void Fabric::Port::notify_neighbours() {
  const int first = rank_ - rank_ % fabric_.node_size_;
  for (int rank = first; rank < first + fabric_.node_size_; ++rank) fabric_.port(rank).wake();
}

void Fabric::Port::wake() {
  has_event_ = true;
  if (std::exchange(is_waiting_, false)) wake_up_->release();
}

bool Fabric::Transfer::is_eager() const { return sent.count <= kEagerBytes; }

Fabric::Fabric(const Machine& machine, int nodes, int node_size)
    : machine_(machine),
      node_size_(node_size),
      cards_of_node_(std::min(node_size, static_cast<int>(machine.network_cards))),
      messages_(nodes) {
  s4u::NetZone* zone = s4u::create_star_zone("network");
  for (int card = 0; card < nodes * cards_of_node_; ++card) {
    s4u::Host* host = zone->create_host(formatted("card {}", card), 1e9)->seal();
    cards_.push_back({host, s4u::Mailbox::by_name(host->get_name())});
    const s4u::Link* link =
        zone->create_split_duplex_link(formatted("link {}", card),
                                       machine.network_bytes_per_second / machine.network_cards)
            ->set_latency(machine.latency_seconds / 2)
            ->seal();
    zone->add_route(host->get_netpoint(), nullptr, nullptr, nullptr,
                    {{link, s4u::LinkInRoute::Direction::UP}}, true);
  }
  zone->seal();
  for (const Card& card : cards_) {
    card.mailbox->set_receiver(s4u::Actor::create("receiver", card.host, [mailbox = card.mailbox] {
      s4u::Actor::self()->daemonize();
      while (true) mailbox->get<Transfer>();
    }));
  }
  for (int rank = 0; rank < nodes * node_size; ++rank) ports_.emplace_back(*this, rank);
}

double Fabric::copying_seconds(double bytes) const {
  return bytes / std::min(kCopyOfOneCore, machine_.memory_bytes_per_second / node_size_);
}

std::uint64_t Fabric::messages_of_busiest_node() const {
  return *std::max_element(messages_.begin(), messages_.end());
}

double Fabric::run(const std::function<void(int)>& work_of_rank) {
  double last_end = 0;
  for (int rank = 0; rank < std::ssize(ports_); ++rank) {
    s4u::Actor::create("rank", card_of(rank).host, [&, rank] {
      work_of_rank(rank);
      port(rank).catch_up();
      last_end = s4u::Engine::get_clock();
    });
  }
  s4u::Engine::get_instance()->run();
  return last_end;
}

Fabric::Card& Fabric::card_of(int rank) {
  return cards_[rank / node_size_ * cards_of_node_ + rank % cards_of_node_];
}

Fabric::Shared Fabric::match(int sender, int receiver, MessageClass message_class,
                             Network::Request Transfer::*side) {
  const auto entry = unmatched_.try_emplace({sender, receiver, message_class}).first;
  std::list<Shared>& queue = entry->second;
  if (queue.empty() || *queue.front().*side != 0)
    return queue.emplace_back(std::make_shared<Transfer>(Transfer{sender, receiver}));
  Shared transfer = std::move(queue.front());
  queue.pop_front();
  if (queue.empty()) unmatched_.erase(entry);
  return transfer;
}

void Fabric::dispatch(Shared transfer) {
  Card& card = card_of(transfer->sender);
  if (!card.idle_workers.empty()) {
    Worker& worker = *card.idle_workers.back();
    card.idle_workers.pop_back();
    worker.transfer = std::move(transfer);
    return worker.has_work->release();
  }
  Worker& worker = workers_.emplace_back(Worker{std::move(transfer)});
  s4u::Actor::create("worker", card.host, [this, &card, &worker] {
    s4u::Actor::self()->daemonize();
    while (true) {
      transmit(*std::exchange(worker.transfer, nullptr));
      card.idle_workers.push_back(&worker);
      worker.has_work->acquire();
    }
  });
}

void Fabric::transmit(Transfer& transfer) {
  const auto bytes = static_cast<std::uint64_t>(transfer.sent.count);
  if (transfer.sender / node_size_ == transfer.receiver / node_size_) {
    s4u::this_actor::sleep_for(kSharedMemoryLatency + copying_seconds(static_cast<double>(bytes)));
  } else {
    ++messages_[transfer.sender / node_size_];
    // The rendezvous handshake takes a round trip.
    if (!transfer.is_eager()) s4u::this_actor::sleep_for(2 * machine_.latency_seconds);
    card_of(transfer.receiver).mailbox->put(&transfer, bytes);
  }
  transfer.has_arrived = true;
  if (transfer.receive_request != 0) finish(transfer);
}

void Fabric::finish(const Transfer& transfer) {
  const void* bytes = transfer.is_eager() ? transfer.eager_copy.data() : transfer.sent.start;
  if (bytes != nullptr)
    std::memcpy(transfer.space.start, bytes, std::min(transfer.sent.count, transfer.space.count));
  if (!transfer.is_eager()) end(transfer.sender, transfer.send_request);
  end(transfer.receiver, transfer.receive_request);
}

void Fabric::end(int rank, Network::Request request) {
  port(rank).ended_.push_back(request);
  port(rank).wake();
}

}  // namespace carpool::testing
