// What `--verify` says.
#pragma once

#include <optional>

#include "runtime/memory/packed_copy.h"
#include "runtime/mpi/state/process.h"

namespace carpool::runtime {

void note_verified_call(Process& process, Operation operation, MPI_Comm comm,
                        const std::optional<PackedCopy::Difference>& difference);

// Collective, at the end. Rank 0 says what all ranks found.
void conclude_verification(Process& process, const Context& context);

}  // namespace carpool::runtime
