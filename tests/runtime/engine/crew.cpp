#include "runtime/engine/crew.h"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "runtime/engine/progress/waiting.h"

namespace carpool::testing {

using namespace runtime;

Crew::Crew(Cluster& cluster) : cluster_(cluster) {
  for (int rank = -1; auto& outcome : cluster.set_up()) {
    ++rank;
    if (const Reason* reason = std::get_if<Reason>(&outcome)) {
      refusal_ = *reason;
    } else {
      const TeamConfig& team_config = agreements_.emplace_back(std::get<TeamConfig>(std::move(outcome)));
      fleets_.emplace_back(team_config, cluster.settings(), networks_.emplace_back(wire_, rank));
    }
  }
  EXPECT_EQ(static_cast<int>(fleets_.size()), refusal_ == Reason::none ? cluster.ranks() : 0);
}

Task& Crew::start(const Order& order, int rank, std::unique_ptr<Part>& part) {
  part = std::make_unique<Part>(order, rank, *agreements_[rank].layout);
  return order.meeting ? fleets_[rank].start_meeting(part->agenda(), part->call())
                       : fleets_[rank].start_exchange(part->call());
}

Traffic Crew::run_shuffled(const std::vector<Order>& calls, std::uint64_t seed) {
  Traffic total;
  std::vector<std::unique_ptr<Part>> parts(fleets_.size());
  std::vector<Task*> tasks(fleets_.size());
  std::vector<std::size_t> calls_done(fleets_.size());
  const auto step = [&](int rank) {
    if (calls_done[rank] == calls.size()) return false;
    const Order& order = calls[calls_done[rank]];
    if (!parts[rank]) tasks[rank] = &start(order, rank, parts[rank]);
    const Progress progress = tasks[rank]->advance();
    if (progress != Progress::done) return progress == Progress::moved;
    std::exchange(parts[rank], nullptr)->check_and_add_to(total);
    ++calls_done[rank];
    return true;
  };

  std::mt19937_64 random(seed);
  for (bool moved = true; moved;) {
    moved = false;
    // One rank lags in each round, and some run as far ahead as they can.
    const auto ranks = static_cast<std::uint64_t>(cluster_.ranks());
    const std::uint64_t laggard = random() % ranks;
    for (std::uint64_t turn = 0; turn < 4 * ranks; ++turn) {
      const std::uint64_t rank = random() % ranks;
      for (std::uint64_t burst = random() % 8; rank != laggard && burst > 0 && step(static_cast<int>(rank));
           --burst)
        moved = true;
    }
    for (int rank = 0; !moved && rank < cluster_.ranks(); ++rank) moved = step(rank);
  }
  EXPECT_EQ(calls_done, std::vector(calls_done.size(), calls.size())) << "deadlock with seed " << seed;
  return total;
}

Traffic Crew::run_on_threads(const std::vector<Order>& calls) {
  Traffic total;
  const std::atomic<int> no_windows = 0;
  std::vector<std::thread> threads(cluster_.ranks());
  for (int rank = 0; rank < cluster_.ranks(); ++rank) {
    threads[rank] = std::thread([&, rank] {
      // Checking takes a lock, which would hide a race between one call and the next.
      std::deque<std::unique_ptr<Part>> parts;
      for (const Order& order : calls) {
        run_to_end(start(order, rank, parts.emplace_back()),
                   {cluster_.node_context(rank).cores(), no_windows});
      }
      for (const std::unique_ptr<Part>& part : parts) part->check_and_add_to(total);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return total;
}

}  // namespace carpool::testing
