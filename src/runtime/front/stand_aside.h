#pragma once

#include <string>

namespace carpool::runtime {

// For a program whose MPI has no back end. Says so once for the job, and gives the summary.
void stand_aside(const std::string& why);

// For a rank that cannot take part although others may.
[[noreturn]] void end_job(const std::string& why);

}  // namespace carpool::runtime
