// The C library's functions that Carpool interposes, so that a recorded program sees no trace of the
// recorder's handlers and signal stacks. Without CARPOOL_PROFILE each only calls the next definition.
#pragma once

namespace carpool::runtime {

// False if the program's calls go straight to the C library, as when Carpool came with dlopen.
bool intercepts_libc();

}  // namespace carpool::runtime
