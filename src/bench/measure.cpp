#include "bench/measure.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/settings.h"

namespace carpool {
namespace {

// Long enough to span several of the scheduler's time slices.
constexpr double kTurnSeconds = 0.06;
constexpr int kFewestCalls = 3;
constexpr int kMostCalls = 50'000;

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

class Player {
 public:
  Player(const World& world, Workload& workload, Contender contender)
      : world_(world), workload_(workload), contender_(contender) {}

  // Opens connections and touches memory, and verifies every call.
  void warm_up(std::uint64_t calls) {
    for (std::uint64_t call = 0; call < calls; ++call) {
      workload_.call(contender_, next_set());
      workload_.verify(contender_, set_);
    }
  }

  void choose_turn_length() {
    for (double seconds = take_turn(); calls_ * seconds < kTurnSeconds / 2 && calls_ < kMostCalls;
         seconds = take_turn()) {
      calls_ = static_cast<int>(std::min({kTurnSeconds / seconds + 1, 30.0 * calls_, double{kMostCalls}}));
    }
  }

  // On shared cores, whatever a rank does counts as the others' waiting. So the timed calls stand between two
  // that are not, and only the last is verified.
  // Both sides start a repeat on the same count set, which matters when a turn is too short to use them all.
  double take_turn(int repeat = 0) {
    set_ = repeat * kFewestCalls % workload_.count_sets();
    MPI_Barrier(world_.comm);
    workload_.call(contender_, next_set());
    double seconds = 0;
    for (int call = 0; call < calls_; ++call) seconds += workload_.call(contender_, next_set());
    workload_.call(contender_, next_set());
    const double slowest = world_.largest(seconds / calls_);
    workload_.verify(contender_, set_);
    return slowest;
  }

 private:
  int next_set() { return set_ = (set_ + 1) % workload_.count_sets(); }

  const World& world_;
  Workload& workload_;
  Contender contender_;
  int calls_ = kFewestCalls;
  int set_ = 0;
};

// Carpool's counters, since this was made.
class Counter {
 public:
  explicit Counter(const char* name) : name_(name), start_(carpool_count(name)) {}
  double gain() const { return static_cast<double>(carpool_count(name_) - start_); }

 private:
  const char* name_;
  std::int64_t start_;
};

}  // namespace

Measurement measure(const World& world, Workload& workload, int repeats) {
  Player mpi(world, workload, the_mpi());
  Player carpool(world, workload, carpool_itself());
  mpi.warm_up(1);
  constexpr std::uint64_t kMostWarmingCalls = 1000;
  const std::uint64_t until_set_up =
      std::min(checked_settings_from_environment().set_up_after, kMostWarmingCalls);
  carpool.warm_up((carpool_count("calls") == 0 ? until_set_up : 0) + 1);
  mpi.choose_turn_length();
  carpool.choose_turn_length();

  const Counter calls("calls");
  const Counter accelerated("accelerated");
  const Counter messages("messages");
  std::vector<double> mpi_seconds;
  std::vector<double> carpool_seconds;
  std::vector<double> ratios;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const Counter seen_by_carpool("calls");
    mpi_seconds.push_back(mpi.take_turn(repeat));
    if (seen_by_carpool.gain() != 0)
      throw Error("the MPI's own calls went through Carpool, so they are no baseline");
    carpool_seconds.push_back(carpool.take_turn(repeat));
    ratios.push_back(mpi_seconds.back() / carpool_seconds.back());
  }
  const auto [least, greatest] = std::minmax_element(ratios.begin(), ratios.end());
  return {median(mpi_seconds),
          median(carpool_seconds),
          *least,
          *greatest,
          world.sum(workload.blocks_to_other_nodes()),
          world.sum(messages.gain() / calls.gain()),
          accelerated.gain() == calls.gain()};
}

}  // namespace carpool
