// The front defines the functions of every MPI, ahead of all libraries. So the loader also binds references
// to it that are not for the MPI: those for a serial stub or a tool in a private scope, and weak ones by
// which a program asks whether it has a function. These get back what they would have had without Carpool.
#pragma once

#include <functional>

namespace carpool::runtime {

constexpr const char* kOwnFunction = "MPIX_Carpool_count";

// Each library's references are corrected before its constructors run. This is for the program itself, and
// for a process in which that hook is taken, as by gprof.
void clear_weak_references_of_all();

// The loader no longer finds the front's definitions of those functions for which this gives false. Once
// only.
void withdraw_definitions(const std::function<bool(const char* name)>& is_kept);

}  // namespace carpool::runtime
