#include "runtime/resident/thread_storage.h"

namespace carpool::runtime {

thread_local constinit ThreadStorage thread_storage{};

}  // namespace carpool::runtime
