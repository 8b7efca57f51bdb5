// One function for each kind of finding in a single run. Each gives nothing for a healthy one.
#pragma once

#include "tool/report/run.h"

namespace carpool::tool {

// Shares of a shorter run are a few time slices of the scheduler, and a few samples.
constexpr double kShortestRunToJudge = 0.05;

Findings find_late_ranks(const Run& run, CodeIndex& code);
Findings find_slow_steps(const Run& run, CodeIndex& code);
Findings find_small_messages(const Run& run, const CodeIndex& code);
Findings find_slow_transport(const Run& run, const CodeIndex& code);
Findings find_device_copies(const Run& run, const CodeIndex& code);
Findings find_bad_settings(const Run& run, const CodeIndex& code);
Findings find_hang(const Run& run, CodeIndex& code);

// With a hang, that the run did not finish goes without saying.
Findings find_incompleteness(const Run& run, CodeIndex& code, bool has_hung);

struct CoreSharing {
  bool are_shared = false;
  std::string reason;
  Findings findings;
};
CoreSharing check_core_sharing(const Run& run);

// "shared memory within a node, TCP between nodes (ob1)"
std::string transport_of(const Run& run, const CodeIndex& code);

}  // namespace carpool::tool
