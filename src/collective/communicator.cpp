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

OwnedCommKey Communicator::make_key() {
  int key = 0;
  check(mpi().Comm_create_keyval(never_copy<MPI_Comm>, forget, &key, nullptr));
  return OwnedCommKey(key);
}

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
      party_(process.any_party()) {
  if (!party_) lasting_reason_ = Reason::outsiders;
  if (ask<int>(mpi().Comm_test_inter, comm) != 0) lasting_reason_ = Reason::intercommunicator;
}

Communicator::~Communicator() {
  if (founded_) founded_->stop_admitting();
}

void Communicator::found_party(Process& process, MPI_Comm root) {
  std::shared_ptr<Party> party = process.found_party(root);
  of(process, root).founded_ = std::move(party);
}

// Local settings may decide here: where they differ, no party has agreed, and no rank ever sets up.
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
  auto party = process_.party_for(comm_);
  if (const Reason* reason = std::get_if<Reason>(&party)) return *reason;
  party_ = std::get<std::shared_ptr<Party>>(std::move(party));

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
