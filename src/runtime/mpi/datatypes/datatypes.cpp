#include "runtime/mpi/datatypes/datatypes.h"

#include <memory>

#include "runtime/mpi/datatypes/type_contents.h"

namespace carpool::runtime {

Datatypes::Datatypes() {
  int key = 0;
  check(mpi().Type_create_keyval(never_copy<MPI_Datatype>, forget, &key, nullptr));
  key_ = OwnedTypeKey(key);
}

int Datatypes::forget(MPI_Datatype /*type*/, int /*key*/, void* description, void* /*extra*/) {
  Recent::forget_all();
  delete static_cast<Datatype*>(description);
  return MPI_SUCCESS;
}

bool Datatypes::is_accepted(MPI_Datatype type, MPI_Comm private_comm) {
  const char never_read = 0;
  return mpi().Send(&never_read, 1, type, MPI_PROC_NULL, 0, private_comm) == MPI_SUCCESS;
}

const Datatype* Datatypes::look_up(MPI_Datatype type, MPI_Comm private_comm) {
  if (type == mpi().datatype_null || !is_accepted(type, private_comm)) return nullptr;

  const std::lock_guard lock(mutex_);
  const Datatype* description = nullptr;
  if (TypeContents::is_predefined(type)) {
    if (!predefined_.contains(type)) predefined_.emplace(type, describe(type));
    description = &predefined_.at(type);
  } else if (query<int>(mpi().Type_get_attr, type, key_.get(), &description) == 0) {
    auto fresh = std::make_unique<Datatype>(describe(type));
    if (!fresh->is_opaque && !layout_check_.agrees(type, *fresh, private_comm))
      *fresh = describe_as_opaque(type);
    check(mpi().Type_set_attr(type, key_.get(), fresh.get()));
    description = fresh.release();
  }
  Recent::remember(type, description);
  return description;
}

}  // namespace carpool::runtime
