#pragma once

#include <atomic>

#include "exchange/exchange.h"
#include "node/core_judge.h"

namespace carpool {

struct WaitingRoom {
  CoreJudge& cores;
  // While it is above zero, other ranks may need this one to poll at any moment, so it never sleeps.
  const std::atomic<int>& open_windows;
};

// Runs a started exchange to its end, and keeps the network moving meanwhile.
void run_to_end(Exchange& exchange, const WaitingRoom& room);

}  // namespace carpool
