#include "runtime/mpi/state/mpi_team.h"

#include <type_traits>
#include <vector>

#include "runtime/mpi/host/reductions.h"
#include "runtime/mpi/state/verification.h"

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

TeamOrReason MpiTeam::set_up(Process& process, std::shared_ptr<Context> context, LastingComm comm,
                             Purpose purpose) {
  // If one member sees a process from outside its context, so does every other.
  if (!context->includes_all_of(*comm)) return Reason::outsiders;
  auto team = std::make_shared<MpiTeam>(process, std::move(context), std::move(comm), purpose);
  if (const Reason failure = team->agree(); failure != Reason::none) return failure;
  return team;
}

MpiTeam::MpiTeam(Process& process, std::shared_ptr<Context> context, LastingComm comm, Purpose purpose)
    : process_(process),
      context_(std::move(context)),
      comm_(std::move(comm)),
      purpose_(purpose),
      earlier_teams_(purpose == Purpose::communicator ? process.hierarchy()++ : SIZE_MAX),
      tags_(process.tags()),
      is_automatic_(process.settings().policy == Policy::automatic),
      is_verified_(process.settings().verify) {}

MpiTeam::~MpiTeam() {
  if (purpose_ == Purpose::communicator) --process_.hierarchy();
}

Reason MpiTeam::agree() {
  MPI_Comm comm = *comm_;
  const int rank = query<int>(mpi().Comm_rank, comm);
  SetUp set_up(process_.node_context(), rank);
  Introduction own{set_up.offer(process_.node_key(), earlier_teams_),
                   {context_->rank(), tags_.first().value_or(0)},
                   process_.gpus().look(),
                   !process_.gpus().locate(this).is_known};
  if (!tags_.first()) own.offer.failure = Reason::no_lease;

  std::vector<Offer> offers;
  std::vector<Address> addresses;
  for (const Introduction& introduction : gather_from_all(own, comm)) {
    offers.push_back(introduction.offer);
    addresses.push_back(introduction.address);
    saw_gpu_runtime_ |= introduction.has_gpu_runtime;
    lacks_gpu_driver_ |= introduction.lacks_gpu_driver;
  }
  auto outcome = set_up.conclude(gather_from_all(set_up.answer(offers), comm));
  if (const Reason* failure = std::get_if<Reason>(&outcome)) return *failure;

  team_config_ = std::get<TeamConfig>(std::move(outcome));
  network_.emplace(context_->private_comm(), std::move(addresses), rank);
  team_.emplace(team_config_, process_.settings(), *network_);
  queue_.emplace(*this);
  stall_report_.emplace(*this);
  return Reason::none;
}

WaitOptions MpiTeam::wait_options() {
  WaitOptions room = process_.wait_options();
  room.stalls = &*stall_report_;
  return room;
}

Config MpiTeam::fitted_to_gpus(Config config) const {
  config.node_limit = std::min({config.node_limit, process_.settings().arena_limit,
                                process_.windows().window_bytes() / Staging::kDeviceSlots});
  config.bundle_limit = std::min(config.bundle_limit, config.node_limit);
  // Forwarding reads blocks in an order that would fetch each page many times.
  config.slot_limit = std::min({config.slot_limit, config.node_limit,
                                process_.windows().window_bytes() / team_config_.layout->ranks()});
  return config;
}

bool MpiTeam::is_on_device(const Sides& sides) const {
  return DeviceBlocks::place_of(sides.receive, process_.gpus()) ||
         (!sides.in_place && DeviceBlocks::place_of(sides.send, process_.gpus()));
}

inline std::optional<DeviceAccess> MpiTeam::device_access(const Sides& sides, std::size_t node_limit,
                                                          Form form) {
  if (!may_see_devices(sides)) return std::nullopt;
  // Under `auto` such a buffer gets here only if the others could not be told. The MPI then copies it, unless
  // that would block its hook.
  return DeviceAccess{process_.gpus(),
                      process_.windows(),
                      *network_,
                      *team_config_.layout,
                      node_limit,
                      process_.stats().device_transfers(),
                      !is_automatic_ || form != Form::blocking};
}

void MpiTeam::open(std::optional<UserCall>& user, const Sides& sides, const Config& config, Form form) {
  user.emplace(sides, device_access(sides, fitted(config).node_limit, form), context_->private_comm(),
               is_verified_);
  user->call().config = fitted(config);
}

template <typename Start>
[[gnu::always_inline]] inline void MpiTeam::run(const Start& start) {
  queue_->finish_all();
  if (is_abandoned()) throw MpiError(MPI_ERR_OTHER);
  try {
    start();
  } catch (const std::exception&) {
    abandon();
    throw;
  }
}

int MpiTeam::run_exchange(Operation operation, const Config& config) {
  const Config protocols = fitted(config);
  UserCall user(sides_, device_access(sides_, protocols.node_limit, Form::blocking), context_->private_comm(),
                is_verified_);
  user.call().config = protocols;
  if (!user.is_empty_everywhere()) {
    run([&] {
      stall_report_->begin(operation);
      run_to_end(team_->start_exchange(user.call()), wait_options());
      user.finish();
    });
  }
  if (is_verified_) result_ = user.take_result();
  return conclude(operation, user.call());
}

void MpiTeam::run_own_meeting(const Agenda& agenda, CollectiveArgs& call) {
  run([&] { run_to_end(team_->start_meeting(agenda, call), wait_options()); });
}

MpiTeam::MeetingEnd MpiTeam::run_meeting(Operation operation, const Agenda& agenda, bool is_on_host) {
  const auto hold = [&](CollectiveArgs& call, const auto& finish) {
    run([&] {
      stall_report_->begin(operation);
      run_to_end(team_->start_meeting(agenda, call), wait_options());
      finish();
    });
    return MeetingEnd{call.signature, is_refusal(call.signature) ? MPI_SUCCESS : conclude(operation, call)};
  };
  if (is_verified_) result_.reset();
  if (agenda.kind == Agenda::barrier || agenda.declines) {
    CollectiveArgs call(kNoBytes, kNoBytes);
    return hold(call, [] {});
  }
  UserCall user(sides_, is_on_host ? std::nullopt : device_access(sides_, SIZE_MAX, Form::blocking),
                context_->private_comm(), is_verified_);
  const MeetingEnd end = hold(user.call(), [&] { user.finish(); });
  if (is_verified_) result_ = user.take_result();
  return end;
}

void MpiTeam::reduce_over_ranks(std::span<std::int64_t> numbers, MPI_Op operation) {
  const Block block{reinterpret_cast<std::uintptr_t>(numbers.data()), numbers.size_bytes()};
  const Buffer buffer(block);
  const MpiCombiner combiner(operation, mpi().int64, sizeof(std::int64_t));
  CollectiveArgs call(buffer, buffer);
  run_own_meeting({Agenda::reduction, 0, &combiner}, call);
}

bool MpiTeam::is_true_on_any_rank(bool own) {
  CollectiveArgs call(kNoBytes, kNoBytes);
  run_own_meeting({.declines = own}, call);
  return is_refusal(call.signature);
}

void MpiTeam::verify(Operation operation, const Sides& sides, const PackedCopy& ours) {
  const std::optional<DeviceAccess> devices = device_access(sides, SIZE_MAX, form_of(operation));
  UserBuffer reader(sides.receive, UserBuffer::Use::copy, devices ? &*devices : nullptr,
                    context_->private_comm());
  note_verified_call(process_, operation, users_comm(), ours.difference_from(*reader.take_copy()));
}

int MpiTeam::conclude(Operation operation, const CollectiveArgs& call) {
  process_.stats().accelerated(operation, call.traffic);
  return network_->take_truncation() || call.truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
}

void MpiTeam::abandon() {
  if (!is_abandoned_.exchange(true)) immortal_ = shared_from_this();
}

}  // namespace carpool::runtime
