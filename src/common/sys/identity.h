#pragma once

#include <cstdint>

namespace carpool {

// Equal for processes that can reach each other's memory: same running kernel, host name, user and
// process ids. `pretend_node` divides them further.
std::uint64_t node_key(std::uint64_t pretend_node);

std::uint64_t random_key();

}  // namespace carpool
