#include "collective/communicator.h"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "buffer/gpu_runtime.h"
#include "collective/choice.h"

namespace carpool {
namespace {

struct Introduction {
  Offer offer;
  Address address;
  bool has_gpu_runtime;
};

// All members are inside the same collective of the user's, so one more on that communicator is in order.
template <typename Record>
std::vector<Record> gather_from_all(const Record& own, MPI_Comm comm, int size) {
  static_assert(std::is_trivially_copyable_v<Record>);
  std::vector<Record> all(size);
  check(mpi().Allgather(&own, sizeof own, mpi().byte, all.data(), sizeof own, mpi().byte, comm));
  return all;
}

}  // namespace

OwnedCommKey Communicator::make_key() { return make_comm_key(never_copy<MPI_Comm>, forget); }

Communicator& Communicator::look_up(Process& process, MPI_Comm comm) {
  Communicator* state = nullptr;
  if (ask<int>(mpi().Comm_get_attr, comm, process.communicator_key(), &state) == 0) {
    auto fresh = std::make_unique<Communicator>(process, comm);
    check(mpi().Comm_set_attr(comm, process.communicator_key(), fresh.get()));
    state = fresh.release();
  }
  Recent::remember(comm, state);
  return *state;
}

int Communicator::forget(MPI_Comm /*comm*/, int /*key*/, void* state, void* /*extra*/) {
  Recent::forget_all();
  delete static_cast<Communicator*>(state);
  return MPI_SUCCESS;
}

Communicator::Communicator(Process& process, MPI_Comm comm)
    : process_(process),
      comm_(comm),
      rank_(ask<int>(mpi().Comm_rank, comm)),
      size_(ask<int>(mpi().Comm_size, comm)),
      party_(process.parties().of(comm)) {
  if (ask<int>(mpi().Comm_test_inter, comm) != 0) {
    lasting_reason_ = Reason::intercommunicator;
  } else if (!party_ || !party_->has_agreed()) {
    lasting_reason_ = party_ ? Reason::settings : Reason::outsiders;
  }
}

Reason Communicator::choose(std::optional<std::size_t> equal_block_bytes) {
  const Settings& settings = process_.settings();
  const bool is_automatic = settings.policy == Policy::automatic;
  if (!engine_) {
    if (is_automatic && warming_calls_++ < settings.set_up_after) return Reason::warming_up;
    lasting_reason_ = set_up();
  }
  if (lasting_reason_ != Reason::none || !is_automatic) return lasting_reason_;
  return reason_against_call(*engine_->exchange, equal_block_bytes, engine_->saw_gpu_runtime);
}

Reason Communicator::set_up() {
  // If one member sees a process from outside its party, so does every other.
  if (!party_->includes_all_of(comm_)) return Reason::outsiders;

  auto engine = std::make_unique<Engine>(process_.tags(), size_);
  SetUp set_up(process_.premises(), rank_);
  Introduction own{set_up.offer(process_.node_key()),
                   {party_->rank(), engine->tags.first().value_or(0)},
                   has_gpu_runtime()};
  if (!engine->tags.first()) own.offer.obstacle = Reason::no_lease;

  std::vector<Offer> offers;
  std::vector<Address> addresses;
  for (const Introduction& introduction : gather_from_all(own, comm_, size_)) {
    offers.push_back(introduction.offer);
    addresses.push_back(introduction.address);
    engine->saw_gpu_runtime |= introduction.has_gpu_runtime;
  }
  auto outcome = set_up.conclude(gather_from_all(set_up.answer(offers), comm_, size_));
  if (const Reason* obstacle = std::get_if<Reason>(&outcome)) return *obstacle;

  auto& agreement = std::get<Agreement>(outcome);
  if (process_.settings().policy == Policy::automatic) {
    if (const Reason reason = reason_against_layout(*agreement.layout); reason != Reason::none) return reason;
  }
  engine->network = std::make_unique<MpiNetwork>(private_comm(), std::move(addresses), rank_);
  engine->exchange = std::make_unique<Exchange>(std::move(agreement), process_.settings(), *engine->network);
  engine_ = std::move(engine);
  return Reason::none;
}

}  // namespace carpool
