#pragma once

#include <string>

#include "bench/world.h"

namespace carpool::bench {

// Collective. Times messages between the ranks of the first two nodes, and rank 0 writes the machine file.
void measure_machine(const World& world, const std::string& path);

}  // namespace carpool::bench
