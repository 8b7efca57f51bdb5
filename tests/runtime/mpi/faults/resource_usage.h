// What a process holds, for finding leaks.
#pragma once

#include <map>
#include <string>

namespace carpool::testing {

using ResourceUsage = std::map<std::string, long long>;

// Bytes of the heap, of resident memory and of the arena; numbers of mappings, descriptors and threads; and a
// figure for each kind of MPI handle that moves when one is leaked.
ResourceUsage read_usage();

// This process's mappings of arenas, and descriptors of them.
int references_to_arenas();

}  // namespace carpool::testing
