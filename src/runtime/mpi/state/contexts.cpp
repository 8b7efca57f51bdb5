#include "runtime/mpi/state/contexts.h"

#include <new>
#include <utility>

namespace carpool::runtime {
namespace {

// Each party holds one of the MPI's communicators, of which MPICH has only 2,046.
constexpr std::size_t kMostParties = 16;

using Origin = std::shared_ptr<Party>;

int copy_origin(MPI_Comm /*comm*/, int /*key*/, void* /*extra*/, void* origin, void* copy, int* copied) {
  auto* duplicate = new (std::nothrow) Origin(*static_cast<Origin*>(origin));
  *static_cast<Origin**>(copy) = duplicate;
  *copied = 1;
  return duplicate != nullptr ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

int forget_origin(MPI_Comm /*comm*/, int /*key*/, void* origin, void* /*extra*/) {
  delete static_cast<Origin*>(origin);
  return MPI_SUCCESS;
}

}  // namespace

Parties::Parties(const SettingsReading& reading)
    : reading_(reading), origin_key_(make_comm_key(copy_origin, forget_origin)) {}

// The user need not free every communicator before the MPI ends.
Parties::~Parties() {
  for (const std::weak_ptr<Party>& party : of_sessions_) {
    if (const Origin live = party.lock()) live->disband();
  }
}

void Parties::found_for_world() {
  auto party = std::make_shared<Party>(mpi().comm_world, reading_, false);
  const std::lock_guard lock(mutex_);
  of_world_ = std::move(party);
}

void Parties::found_for(MPI_Comm root) {
  std::unique_lock lock(mutex_);
  std::erase_if(of_sessions_, [](const std::weak_ptr<Party>& party) { return party.expired(); });
  const bool is_crowded = of_sessions_.size() >= kMostParties;
  lock.unlock();

  const auto party = std::make_shared<Party>(root, reading_, is_crowded);
  if (party->was_declined()) return;
  check(mpi().Comm_set_attr(root, origin_key_.get(), new Origin(party)));
  has_seen_session_ = true;
  lock.lock();
  of_sessions_.push_back(party);
}

void Parties::pass_on(MPI_Comm parent, MPI_Comm child) {
  Origin* origin = nullptr;
  if (has_seen_session_ && query<int>(mpi().Comm_get_attr, parent, origin_key_.get(), &origin) != 0)
    check(mpi().Comm_set_attr(child, origin_key_.get(), new Origin(*origin)));
}

void Parties::disband_world() {
  std::unique_lock lock(mutex_);
  const Origin party = std::exchange(of_world_, nullptr);
  lock.unlock();
  if (party) party->disband();
}

std::shared_ptr<Party> Parties::of(MPI_Comm comm) {
  Origin* origin = nullptr;
  if (query<int>(mpi().Comm_get_attr, comm, origin_key_.get(), &origin) != 0) return *origin;
  const std::lock_guard lock(mutex_);
  return of_world_;
}

}  // namespace carpool::runtime
