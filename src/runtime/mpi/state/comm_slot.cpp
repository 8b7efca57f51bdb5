#include "runtime/mpi/state/comm_slot.h"

#include <new>

namespace carpool::runtime {

OwnedCommKey CommSlot::make_key() { return make_comm_key(on_copy, on_delete); }

CommSlot* CommSlot::find(Process& process, MPI_Comm comm) {
  CommSlot* slot = nullptr;
  return query<int>(mpi().Comm_get_attr, comm, process.communicator_key(), &slot) != 0 ? slot : nullptr;
}

void CommSlot::attach(Process& process, MPI_Comm comm) {
  if (process.settings().policy != Policy::never && find(process, comm) == nullptr)
    check(mpi().Comm_set_attr(comm, process.communicator_key(), new CommSlot));
}

void CommSlot::close(Process& process, MPI_Comm comm) {
  CommSlot* slot = process.settings().policy != Policy::never ? find(process, comm) : nullptr;
  if (slot == nullptr) return;
  slot->is_closed_ = true;
  Recent::forget_all();
}

Communicator* CommSlot::look_up(Process& process, MPI_Comm comm) {
  CommSlot* slot = find(process, comm);
  if (slot == nullptr || slot->is_closed_) return nullptr;
  if (!slot->state_) slot->state_ = std::make_unique<Communicator>(process, comm);
  Recent::remember(comm, slot->state_.get());
  return slot->state_.get();
}

int CommSlot::on_copy(MPI_Comm /*comm*/, int /*key*/, void* /*extra*/, void* slot, void* copy, int* copied) {
  *copied = 0;
  if (static_cast<CommSlot*>(slot)->is_closed_) return MPI_SUCCESS;
  auto* fresh = new (std::nothrow) CommSlot;
  if (fresh == nullptr) return MPI_ERR_NO_MEM;
  *static_cast<CommSlot**>(copy) = fresh;
  *copied = 1;
  return MPI_SUCCESS;
}

int CommSlot::on_delete(MPI_Comm /*comm*/, int /*key*/, void* slot, void* /*extra*/) {
  Recent::forget_all();
  if (!Process::is_forked_child()) delete static_cast<CommSlot*>(slot);
  return MPI_SUCCESS;
}

}  // namespace carpool::runtime
