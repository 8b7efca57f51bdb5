#pragma once

#include <cstdint>

namespace carpool {

// Equal for processes that can share memory: same running kernel, host name and network namespace.
// `pretend_node` divides them further.
std::uint64_t node_key(std::uint64_t pretend_node);

// Equal for processes of a node that can name and inspect each other: same user and PID namespaces.
std::uint64_t namespace_key();

std::uint64_t random_key();

}  // namespace carpool
