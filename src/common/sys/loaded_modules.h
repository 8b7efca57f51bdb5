#pragma once

#include <link.h>

#include <functional>

namespace carpool {

// Visits this process's modules under the loader's lock, until `visit` answers false.
// A fork waits meanwhile, because its child would inherit that lock and hang in its first dlopen.
void for_each_module(const std::function<bool(const dl_phdr_info&)>& visit);

}  // namespace carpool
