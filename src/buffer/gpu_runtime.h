#pragma once

namespace carpool {

// Whether a buffer of this process may be device memory, which the host must not touch.
bool has_gpu_runtime();

}  // namespace carpool
