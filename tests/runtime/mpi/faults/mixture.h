#pragma once

#include <cstdint>
#include <optional>

#include "support/trial.h"

namespace carpool::testing {

// Verified collectives of every form, on the world and on communicators and types that are made and freed.
class Mixture {
 public:
  Mixture();

  // Until at least so many calls have been made in all.
  void run_until(long long calls);

 private:
  void run_round(MPI_Comm fresh);

  std::optional<TrialCall> standing_request_;
  long long calls_ = 0;
  std::uint64_t rounds_ = 0;
};

}  // namespace carpool::testing
