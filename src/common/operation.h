// The calls that Carpool serves.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// X(name, its blocking form, form). The name is the MPI function's, in lower case.
// clang-format off
#define CARPOOL_OPERATIONS(X)                \
  X(alltoall, alltoall, blocking)            \
  X(alltoallv, alltoallv, blocking)          \
  X(alltoallw, alltoallw, blocking)          \
  X(ialltoall, alltoall, nonblocking)        \
  X(ialltoallv, alltoallv, nonblocking)      \
  X(ialltoallw, alltoallw, nonblocking)      \
  X(alltoall_init, alltoall, persistent)     \
  X(alltoallv_init, alltoallv, persistent)   \
  X(alltoallw_init, alltoallw, persistent)   \
  X(allgather, allgather, blocking)          \
  X(allgatherv, allgatherv, blocking)        \
  X(barrier, barrier, blocking)              \
  X(bcast, bcast, blocking)                  \
  X(allreduce, allreduce, blocking)
// clang-format on

namespace carpool {

enum class Form : std::uint8_t { blocking, nonblocking, persistent };

#define CARPOOL_COLUMN(name, collective, form) name,
enum class Operation : std::uint8_t { CARPOOL_OPERATIONS(CARPOOL_COLUMN) };
#undef CARPOOL_COLUMN
#define CARPOOL_COLUMN(name, collective, form) #name,
inline constexpr auto kOperationNames = std::to_array<std::string_view>({CARPOOL_OPERATIONS(CARPOOL_COLUMN)});
#undef CARPOOL_COLUMN
#define CARPOOL_COLUMN(name, collective, form) Operation::collective,
inline constexpr std::array kBlockingForms{CARPOOL_OPERATIONS(CARPOOL_COLUMN)};
#undef CARPOOL_COLUMN
#define CARPOOL_COLUMN(name, collective, form) Form::form,
inline constexpr std::array kForms{CARPOOL_OPERATIONS(CARPOOL_COLUMN)};
#undef CARPOOL_COLUMN

constexpr std::string_view name_of(Operation operation) {
  return kOperationNames[static_cast<std::size_t>(operation)];
}

constexpr Form form_of(Operation operation) { return kForms[static_cast<std::size_t>(operation)]; }

constexpr Operation blocking_form(Operation operation) {
  return kBlockingForms[static_cast<std::size_t>(operation)];
}

// The operation itself, if Carpool does not serve that form of it.
constexpr Operation in_form(Operation operation, Form form) {
  for (std::size_t row = 0; row < kForms.size(); ++row) {
    if (kBlockingForms[row] == blocking_form(operation) && kForms[row] == form)
      return static_cast<Operation>(row);
  }
  return operation;
}

// Whether each pair of ranks has a block size of its own, so that no size is known to all.
constexpr bool has_sizes_by_pair(Operation operation) {
  return blocking_form(operation) == Operation::alltoallv || blocking_form(operation) == Operation::alltoallw;
}

constexpr bool is_all_to_all(Operation operation) {
  return blocking_form(operation) == Operation::alltoall || has_sizes_by_pair(operation);
}

}  // namespace carpool
