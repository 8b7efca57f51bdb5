#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace carpool {

// The calls that Carpool serves. The three all-to-all calls stand in the same order in each form.
enum class Operation : std::uint8_t {
  alltoall,
  alltoallv,
  alltoallw,
  ialltoall,
  ialltoallv,
  ialltoallw,
  alltoall_init,
  alltoallv_init,
  alltoallw_init,
  allgather,
  allgatherv,
  barrier,
  bcast,
  allreduce,
};

constexpr auto kOperationNames = std::to_array<std::string_view>(
    {"alltoall", "alltoallv", "alltoallw", "ialltoall", "ialltoallv", "ialltoallw", "alltoall_init",
     "alltoallv_init", "alltoallw_init", "allgather", "allgatherv", "barrier", "bcast", "allreduce"});

constexpr std::string_view name_of(Operation operation) {
  return kOperationNames[static_cast<std::size_t>(operation)];
}

enum class Form : std::uint8_t { blocking, nonblocking, persistent };

constexpr bool is_all_to_all(Operation operation) { return operation < Operation::allgather; }

constexpr Form form_of(Operation operation) {
  return is_all_to_all(operation) ? static_cast<Form>(static_cast<int>(operation) / 3) : Form::blocking;
}

constexpr Operation in_form(Operation operation, Form form) {
  if (!is_all_to_all(operation)) return operation;
  return static_cast<Operation>(static_cast<int>(operation) % 3 + 3 * static_cast<int>(form));
}

// Whether each pair of ranks has a block size of its own, so that no size is known to all.
constexpr bool has_sizes_by_pair(Operation operation) {
  return is_all_to_all(operation) && in_form(operation, Form::blocking) != Operation::alltoall;
}

}  // namespace carpool
