// Remedies in the terms of the launcher that the run had.
#pragma once

#include <string>

#include "tool/report/run.h"

namespace carpool::tool {

// One rank, with so many threads, to as many whole cores.
std::string how_to_bind(const Run& run, int threads);

// Likewise where the node may lack the cores. Open MPI then refuses to start a job that asks for them.
std::string how_to_widen(const Run& run, int threads);

std::string how_to_export(const Run& run, const std::string& variable);

}  // namespace carpool::tool
