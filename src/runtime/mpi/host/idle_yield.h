// Has Open MPI yield when it is idle, for as long as the rank shares its core. Otherwise each of its waits
// costs a time slice, in the calls that pass through too.
#pragma once

#include "runtime/shm/oversubscription.h"

namespace carpool::runtime {

// Both while the MPI runs. They do nothing for another MPI, or one that already yields.
void yield_on_shared_cores(OversubscriptionDetector& cores);
void stop_yielding_on_shared_cores();

}  // namespace carpool::runtime
