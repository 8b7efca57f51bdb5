// One thread may free a communicator or type while another waits in a call on it. The MPI holds references
// for that, but we may yet have to hand it the handle. So the free is put off until the call has returned.
#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "common/non_movable.h"
#include "runtime/engine/threading.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

class HandlesInUse {
  struct LateFree : NonMovable {
    explicit LateFree(std::function<void()> action) : free(std::move(action)) {}
    ~LateFree() { free(); }
    std::function<void()> free;
  };
  // On the heap, since an error handler may leave a call by longjmp.
  struct Use {
    MPI_Comm comm{};
    MPI_Op operation{};
    std::vector<MPI_Datatype> types;
    std::vector<std::shared_ptr<LateFree>> late_frees;
  };

 public:
  // Lasts as long as one call.
  class Hold : NonMovable {
   public:
    ~Hold() {
      if (owner_ != nullptr) release();
    }

    template <typename ListTypes>
    [[gnu::noinline]] void take(HandlesInUse& owner, MPI_Comm comm, MPI_Op operation,
                                const ListTypes& list_types) {
      const std::lock_guard lock(owner.mutex_);
      if (owner.spares_.empty()) owner.spares_.emplace_back();
      use_ = owner.spares_.begin();
      owner.uses_.splice(owner.uses_.end(), owner.spares_, use_);
      owner_ = &owner;
      use_->comm = comm;
      use_->operation = operation;
      use_->types.clear();
      list_types(use_->types);
    }

    // For a reduction that goes on after its call has returned.
    void take(HandlesInUse& owner, MPI_Op operation, MPI_Datatype type) {
      owner.has_had_pending_reduction_ = true;
      take(owner, MPI_Comm{}, operation, [type](std::vector<MPI_Datatype>& types) { types.push_back(type); });
    }

   private:
    [[gnu::noinline]] void release() {
      std::vector<std::shared_ptr<LateFree>> late_frees;  // They run after the lock has gone.
      const std::lock_guard lock(owner_->mutex_);
      late_frees.swap(use_->late_frees);
      owner_->spares_.splice(owner_->spares_.begin(), owner_->uses_, use_);
    }

    HandlesInUse* owner_ = nullptr;
    std::list<Use>::iterator use_;
  };

  bool may_hold_types_or_operations() const { return calls_may_overlap || has_had_pending_reduction_; }

  // False if no call has the handle, and the caller should free it now.
  bool free_comm_later(int (*free)(MPI_Comm*), MPI_Comm comm) {
    return free_later(free, comm, [comm](const Use& use) { return use.comm == comm; });
  }
  bool free_operation_later(int (*free)(MPI_Op*), MPI_Op operation) {
    return free_later(free, operation, [operation](const Use& use) { return use.operation == operation; });
  }
  bool free_type_later(int (*free)(MPI_Datatype*), MPI_Datatype type) {
    return free_later(free, type, [type](const Use& use) { return std::ranges::count(use.types, type) > 0; });
  }

 private:
  template <typename Handle, typename Has>
  bool free_later(int (*free)(Handle*), Handle handle, const Has& has) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<LateFree> late;
    for (Use& use : uses_) {
      if (!has(use)) continue;
      if (!late) late = std::make_shared<LateFree>([free, handle]() mutable { free(&handle); });
      use.late_frees.push_back(late);
    }
    return late != nullptr;
  }

  std::atomic<bool> has_had_pending_reduction_ = false;
  std::mutex mutex_;
  std::list<Use> uses_;
  std::list<Use> spares_;
};

}  // namespace carpool::runtime
