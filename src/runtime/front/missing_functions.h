// The front defines the functions of every MPI. A program that asks whether its MPI has one, as mpi4py does
// by weak symbols and others do with dlsym, must get the answer that it would get without Carpool.
#pragma once

#include <cstdint>
#include <functional>

namespace carpool::runtime {

constexpr const char* kOwnFunction = "MPIX_Carpool_count";

// Whether the process started with an MPI.
bool is_mpi_linked();

enum class Withdraw : std::uint8_t {
  from_loaded_objects,  // Their weak references become null.
  for_good,             // The loader no longer finds the front's definition either.
};

// Withdraws each MPI function of the front for which `other_definition` gives null.
void withdraw_functions(const std::function<void*(const char* name)>& other_definition, Withdraw how);

}  // namespace carpool::runtime
