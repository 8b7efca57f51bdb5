#include "runtime/mpi/state/contexts.h"

#include <new>
#include <utility>

namespace carpool::runtime {
namespace {

// Each context holds one of the MPI's communicators, of which MPICH has only 2,046.
constexpr std::size_t kMostContexts = 16;

using Origin = std::shared_ptr<Context>;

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

Contexts::Contexts(const SettingsReading& reading)
    : reading_(reading), origin_key_(make_comm_key(copy_origin, forget_origin)) {}

// The user need not free every communicator before the MPI ends.
Contexts::~Contexts() {
  for (const std::weak_ptr<Context>& context : of_sessions_) {
    if (const Origin live = context.lock()) live->close();
  }
}

void Contexts::create_for_world() {
  auto context = std::make_shared<Context>(mpi().comm_world, reading_, false);
  const std::lock_guard lock(mutex_);
  of_world_ = std::move(context);
}

void Contexts::create_for(MPI_Comm root) {
  std::unique_lock lock(mutex_);
  std::erase_if(of_sessions_, [](const std::weak_ptr<Context>& context) { return context.expired(); });
  const bool is_one_too_many = of_sessions_.size() >= kMostContexts;
  lock.unlock();

  const auto context = std::make_shared<Context>(root, reading_, is_one_too_many);
  if (context->was_declined()) return;
  check(mpi().Comm_set_attr(root, origin_key_.get(), new Origin(context)));
  has_seen_session_ = true;
  lock.lock();
  of_sessions_.push_back(context);
}

void Contexts::pass_on(MPI_Comm parent, MPI_Comm child) {
  Origin* origin = nullptr;
  if (has_seen_session_ && query<int>(mpi().Comm_get_attr, parent, origin_key_.get(), &origin) != 0)
    check(mpi().Comm_set_attr(child, origin_key_.get(), new Origin(*origin)));
}

void Contexts::close_world() {
  std::unique_lock lock(mutex_);
  const Origin context = std::exchange(of_world_, nullptr);
  lock.unlock();
  if (context) context->close();
}

std::shared_ptr<Context> Contexts::of(MPI_Comm comm) {
  Origin* origin = nullptr;
  if (query<int>(mpi().Comm_get_attr, comm, origin_key_.get(), &origin) != 0) return *origin;
  const std::lock_guard lock(mutex_);
  return of_world_;
}

}  // namespace carpool::runtime
