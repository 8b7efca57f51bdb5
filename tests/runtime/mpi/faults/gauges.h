// What a process holds, for finding leaks.
#pragma once

#include <map>
#include <string>

namespace carpool::testing {

using Gauges = std::map<std::string, long long>;

// Bytes of the heap, of resident memory and of the arena; numbers of mappings, descriptors and threads; and a
// figure for each kind of MPI handle that moves when one is leaked.
Gauges read_gauges();

// This process's mappings of arenas, and descriptors of them.
int holds_on_arenas();

}  // namespace carpool::testing
