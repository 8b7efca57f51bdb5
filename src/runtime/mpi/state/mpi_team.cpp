#include "runtime/mpi/state/mpi_team.h"

#include <type_traits>
#include <vector>

#include "runtime/mpi/state/verification.h"
#include "runtime/mpi/host/reductions.h"

namespace carpool::runtime {
namespace {

struct Introduction {
  Offer offer;
  Address address;
  bool has_gpu_runtime;
  bool lacks_gpu_driver;
};

constexpr Block kEmptyBlock{};
const Buffer kNoBytes(kEmptyBlock);

// All members are inside the same collective of the user's, so one more on that communicator is in order.
template <typename Record>
std::vector<Record> gather_from_all(const Record& own, MPI_Comm comm) {
  static_assert(std::is_trivially_copyable_v<Record>);
  std::vector<Record> all(query<int>(mpi().Comm_size, comm));
  check(mpi().Allgather(&own, sizeof own, mpi().byte, all.data(), sizeof own, mpi().byte, comm));
  return all;
}

}  // namespace

EngineOrReason Engine::set_up(Process& process, std::shared_ptr<Party> party, LastingComm comm,
                              Purpose purpose) {
  // If one member sees a process from outside its party, so does every other.
  if (!party->includes_all_of(*comm)) return Reason::outsiders;
  auto engine = std::make_shared<Engine>(process, std::move(party), std::move(comm), purpose);
  if (const Reason obstacle = engine->agree(); obstacle != Reason::none) return obstacle;
  return engine;
}

Engine::Engine(Process& process, std::shared_ptr<Party> party, LastingComm comm, Purpose purpose)
    : process_(process),
      party_(std::move(party)),
      comm_(std::move(comm)),
      purpose_(purpose),
      earlier_meetings_(purpose == Purpose::communicator ? process.meetings()++ : SIZE_MAX),
      tags_(process.tags()),
      is_automatic_(process.settings().policy == Policy::automatic),
      is_verified_(process.settings().verify) {}

Engine::~Engine() {
  if (purpose_ == Purpose::communicator) --process_.meetings();
}

Reason Engine::agree() {
  MPI_Comm comm = *comm_;
  const int rank = query<int>(mpi().Comm_rank, comm);
  SetUp set_up(process_.premises(), rank);
  Introduction own{set_up.offer(process_.node_key(), earlier_meetings_),
                   {party_->rank(), tags_.first().value_or(0)},
                   process_.gpus().look(),
                   !process_.gpus().locate(this).is_known};
  if (!tags_.first()) own.offer.obstacle = Reason::no_lease;

  std::vector<Offer> offers;
  std::vector<Address> addresses;
  for (const Introduction& introduction : gather_from_all(own, comm)) {
    offers.push_back(introduction.offer);
    addresses.push_back(introduction.address);
    saw_gpu_runtime_ |= introduction.has_gpu_runtime;
    lacks_gpu_driver_ |= introduction.lacks_gpu_driver;
  }
  auto outcome = set_up.conclude(gather_from_all(set_up.answer(offers), comm));
  if (const Reason* obstacle = std::get_if<Reason>(&outcome)) return *obstacle;

  agreement_ = std::get<Agreement>(std::move(outcome));
  network_.emplace(party_->private_comm(), std::move(addresses), rank);
  fleet_.emplace(agreement_, process_.settings(), *network_);
  backlog_.emplace(*this);
  stall_report_.emplace(*this);
  return Reason::none;
}

WaitingRoom Engine::waiting_room() {
  WaitingRoom room = process_.waiting_room();
  room.stalls = &*stall_report_;
  return room;
}

Variant Engine::fitted_to_gpus(Variant variant) const {
  variant.node_limit = std::min({variant.node_limit, process_.settings().arena_limit,
                                 process_.windows().window_bytes() / Staging::kDeviceSlots});
  variant.bundle_limit = std::min(variant.bundle_limit, variant.node_limit);
  // Forwarding reads blocks in an order that would fetch each page many times.
  variant.slot_limit = std::min({variant.slot_limit, variant.node_limit,
                                 process_.windows().window_bytes() / agreement_.layout->ranks()});
  return variant;
}

bool Engine::is_on_device(const Sides& sides) const {
  return DeviceBlocks::place_of(sides.receive, process_.gpus()) ||
         (!sides.in_place && DeviceBlocks::place_of(sides.send, process_.gpus()));
}

inline std::optional<DeviceAccess> Engine::device_access(const Sides& sides, std::size_t node_limit,
                                                         Form form) {
  if (!may_see_devices(sides)) return std::nullopt;
  // Under `auto` such a buffer gets here only if the others could not be told. The MPI then copies it, unless
  // that would block its hook.
  return DeviceAccess{process_.gpus(),
                      process_.windows(),
                      *network_,
                      *agreement_.layout,
                      node_limit,
                      process_.tally().device_transfers(),
                      !is_automatic_ || form != Form::blocking};
}

void Engine::open(std::optional<UserCall>& user, const Sides& sides, const Variant& variant, Form form) {
  user.emplace(sides, device_access(sides, fitted(variant).node_limit, form), party_->private_comm(),
               is_verified_);
  user->call().variant = fitted(variant);
}

template <typename Start>
[[gnu::always_inline]] inline void Engine::run(const Start& start) {
  backlog_->finish_all();
  if (is_abandoned()) throw MpiError(MPI_ERR_OTHER);
  try {
    start();
  } catch (const std::exception&) {
    abandon();
    throw;
  }
}

int Engine::run_exchange(Operation operation, const Variant& variant) {
  const Variant roads = fitted(variant);
  UserCall user(sides_, device_access(sides_, roads.node_limit, Form::blocking), party_->private_comm(),
                is_verified_);
  user.call().variant = roads;
  if (!user.is_empty_everywhere()) {
    run([&] {
      stall_report_->begin(operation);
      run_to_end(fleet_->start_exchange(user.call()), waiting_room());
      user.finish();
    });
  }
  if (is_verified_) result_ = user.take_result();
  return conclude(operation, user.call());
}

void Engine::run_own_meeting(const Agenda& agenda, Call& call) {
  run([&] { run_to_end(fleet_->start_meeting(agenda, call), waiting_room()); });
}

Engine::MeetingEnd Engine::run_meeting(Operation operation, const Agenda& agenda, bool is_on_host) {
  const auto hold = [&](Call& call, const auto& finish) {
    run([&] {
      stall_report_->begin(operation);
      run_to_end(fleet_->start_meeting(agenda, call), waiting_room());
      finish();
    });
    return MeetingEnd{call.signature, is_refusal(call.signature) ? MPI_SUCCESS : conclude(operation, call)};
  };
  if (is_verified_) result_.reset();
  if (agenda.kind == Agenda::barrier || agenda.declines) {
    Call call(kNoBytes, kNoBytes);
    return hold(call, [] {});
  }
  UserCall user(sides_, is_on_host ? std::nullopt : device_access(sides_, SIZE_MAX, Form::blocking),
                party_->private_comm(), is_verified_);
  const MeetingEnd end = hold(user.call(), [&] { user.finish(); });
  if (is_verified_) result_ = user.take_result();
  return end;
}

void Engine::reduce_over_ranks(std::span<std::int64_t> numbers, MPI_Op operation) {
  const Block block{reinterpret_cast<std::uintptr_t>(numbers.data()), numbers.size_bytes()};
  const Buffer buffer(block);
  const MpiCombiner combiner(operation, mpi().int64, sizeof(std::int64_t));
  Call call(buffer, buffer);
  run_own_meeting({Agenda::reduction, 0, &combiner}, call);
}

bool Engine::is_true_on_any_rank(bool own) {
  Call call(kNoBytes, kNoBytes);
  run_own_meeting({.declines = own}, call);
  return is_refusal(call.signature);
}

void Engine::verify(Operation operation, const Sides& sides, const PackedCopy& ours) {
  const std::optional<DeviceAccess> devices = device_access(sides, SIZE_MAX, form_of(operation));
  UserBuffer reader(sides.receive, UserBuffer::Use::copy, devices ? &*devices : nullptr,
                    party_->private_comm());
  note_verified_call(process_, operation, users_comm(), ours.difference_from(*reader.take_copy()));
}

int Engine::conclude(Operation operation, const Call& call) {
  process_.tally().accelerated(operation, call.traffic);
  return network_->take_truncation() || call.truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
}

void Engine::abandon() {
  if (!is_abandoned_.exchange(true)) immortal_ = shared_from_this();
}

}  // namespace carpool::runtime
