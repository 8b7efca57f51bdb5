// Where each exported function leads. Fortran bindings and ROMIO call PMPI_X, so the handler lives there.
// MPI_X first offers the call to the next tool, which then reaches our PMPI_X.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "runtime/mpi/entry/table.h"
#include "runtime/mpi/standard.h"

namespace carpool::runtime {

#define CARPOOL_NUMBER(name, ...) name,
enum class Export : std::uint16_t { CARPOOL_EXPORTS(CARPOOL_NUMBER) Pcontrol };
#undef CARPOOL_NUMBER

#define CARPOOL_NAME(name, ...) #name,
inline constexpr auto kExportNames =
    std::to_array<std::string_view>({CARPOOL_EXPORTS(CARPOOL_NAME) "Pcontrol"});
#undef CARPOOL_NAME

enum class EntryPoint : std::uint8_t { mpi, pmpi };

// Null until the function is first called.
inline constinit std::array<std::array<std::atomic<void*>, 2>, kExportNames.size()> known_targets{};

inline std::atomic<void*>& known_target(Export function, EntryPoint entry_point) {
  return known_targets[static_cast<std::size_t>(function)][static_cast<std::size_t>(entry_point)];
}

void* find_target(Export function, EntryPoint entry_point);

// Null if the next definition is the MPI's own.
void* next_tool(const char* name);

}  // namespace carpool::runtime
