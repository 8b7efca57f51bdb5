// Says when a served call has stood still for long: which call, on which communicator, and for whom it waits.
// One rank reports for its node, once a call.
#pragma once

#include <chrono>

#include "common/operation.h"
#include "runtime/engine/progress/waiting.h"

namespace carpool::runtime {

class MpiTeam;

class StallReport final : public StallListener {
 public:
  explicit StallReport(MpiTeam& team) : team_(team) {}

  void begin(Operation operation) { operation_ = operation; }
  void note_stuck_for(std::chrono::nanoseconds time) override;

 private:
  MpiTeam& team_;
  Operation operation_{};
};

}  // namespace carpool::runtime
