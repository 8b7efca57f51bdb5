#include "runtime/memory/block_list.h"

namespace carpool::runtime {

void BlockList::keep_types(bool with_handles) {
  kept_descriptions_.reserve(types_.size());
  Type last_given{};
  Type last_kept{};
  for (Type& type : types_) {
    if (type.description != last_given.description) {
      last_given = type;
      last_kept = {type.handle, &kept_descriptions_.emplace_back(*type.description)};
      if ((with_handles || is_opaque_) && type.description->size() > 0 &&
          !TypeContents::is_predefined(type.handle)) {
        // The old type of a wrapper is the same type, laid out alike. MPI_Type_dup would fire the user's
        // attribute callbacks.
        const OwnedType wrapper(query<MPI_Datatype>(mpi().Type_contiguous, 1, type.handle));
        last_kept.handle = kept_handles_.emplace_back(wrapper.get()).old_type(0);
        check(mpi().Type_commit(&last_kept.handle));
      }
    }
    type = last_kept;
  }
}

}  // namespace carpool::runtime
