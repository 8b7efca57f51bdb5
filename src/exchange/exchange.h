// One rank's exchange on one communicator, as a resumable task: start, then advance until done.
// The roads run side by side, and none of them ever blocks.
#pragma once

#include <cstdint>
#include <memory>

#include "base/pinned.h"
#include "base/settings.h"
#include "exchange/call.h"
#include "exchange/carrier.h"
#include "exchange/direct.h"
#include "exchange/direct_swap.h"
#include "exchange/network.h"
#include "exchange/node_exchange.h"
#include "exchange/rider.h"
#include "exchange/team.h"
#include "exchange/timetable.h"
#include "route/layout.h"

namespace carpool {

enum class Progress : std::uint8_t { stuck, moved, done };

// What the ranks settled at the set-up.
struct Agreement {
  std::unique_ptr<Layout> layout;
  std::unique_ptr<Team> team;
  Timetable timetable;
  bool single_copy = false;  // On this node.
  Traffic standing_detours;  // Those of any node, which hold for every call.
};

class Exchange : Pinned {
 public:
  Exchange(Agreement agreement, const Settings& settings, Network& network);

  void start(Call& call);
  Progress advance();

  // What a stuck rank may sleep for, if it has no transfers of its own to poll.
  News wish() const;

  Bell& bell() const { return agreement_.team->bell(); }
  Network& network() { return network_; }
  const Layout& layout() const { return *agreement_.layout; }
  const BundlePlan& bundle_plan() const { return agreement_.timetable.plan; }

 private:
  bool advance_abroad();
  void copy_own_block();

  Agreement agreement_;
  Network& network_;
  int rank_;
  NodeExchange node_;
  Rider rider_;
  Carrier carrier_;
  Direct direct_;
  DirectSwap swap_;
  Call* call_ = nullptr;
  bool owes_own_block_ = false;
  bool is_abroad_ = false;  // Work with other nodes is under way.
};

}  // namespace carpool
