// A lower bound must not be beaten, so each figure is the best of several batches.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "bench/implementation.h"
#include "bench/runs.h"
#include "common/error.h"
#include "common/format.h"
#include "common/machine.h"
#include "common/sys/mpi_library.h"
#include "common/sys/output_file.h"
#include "common/text.h"
#include "common/units.h"

namespace carpool::bench {
namespace {

class MachineProbe {
 public:
  explicit MachineProbe(const World& world) : world_(world) {
    const int second_node =
        *std::find_if(world.node_of.begin(), world.node_of.end(), [](int node) { return node != 0; });
    std::array<std::vector<int>, 2> members;
    for (int rank = 0; rank < world.ranks; ++rank) {
      if (world.node_of[rank] == 0 || world.node_of[rank] == second_node)
        members.at(world.node_of[rank] == 0 ? 0 : 1).push_back(rank);
    }
    pairs_ = static_cast<int>(std::min(members[0].size(), members[1].size()));
    for (int pair = 0; pair < pairs_; ++pair) {
      const auto [sender, receiver] = std::pair(members[0][pair], members[1][pair]);
      if (world.rank != sender && world.rank != receiver) continue;
      pair_ = pair;
      sends_ = world.rank == sender;
      partner_ = sends_ ? receiver : sender;
    }
  }

  Machine measure() {
    constexpr int kSmallWindow = 256;
    constexpr int kLargeWindow = 8;
    Machine machine;
    machine.latency_seconds = best_seconds(1, [this] { stream(0, 1); }) / 2;
    machine.rank_messages_per_second = kSmallWindow / best_seconds(1, [this] { stream(8, kSmallWindow); });
    machine.node_messages_per_second =
        std::max(machine.rank_messages_per_second,
                 pairs_ * kSmallWindow / best_seconds(pairs_, [this] { stream(8, kSmallWindow); }));
    const auto bandwidth = [this](int pairs) {
      return static_cast<double>(kMiB) * kLargeWindow * pairs /
             best_seconds(pairs, [this] { stream(kMiB, kLargeWindow); });
    };
    const double of_one_rank = bandwidth(1);
    machine.network_bytes_per_second = std::max(of_one_rank, bandwidth(pairs_));
    machine.network_cards = std::round(machine.network_bytes_per_second / of_one_rank);
    const std::size_t half = space_.size() / 2;
    machine.memory_bytes_per_second = static_cast<double>(half) * pairs_ / best_seconds(pairs_, [&] {
                                        std::memcpy(space_.data(), space_.data() + half, half);
                                      });
    return machine;
  }

  int pairs() const { return pairs_; }

 private:
  // So many messages at once, and an empty one back.
  void stream(std::size_t bytes, int window) {
    requests_.resize(window);
    for (int message = 0; message < window; ++message) {
      char* start = space_.data() + message * bytes;
      if (sends_) {
        MPI_Isend(start, static_cast<int>(bytes), MPI_BYTE, partner_, 0, world_.comm, &requests_[message]);
      } else {
        MPI_Irecv(start, static_cast<int>(bytes), MPI_BYTE, partner_, 0, world_.comm, &requests_[message]);
      }
    }
    for (MPI_Request& request : requests_) the_mpi().Wait(&request, MPI_STATUS_IGNORE);
    if (sends_) {
      MPI_Recv(nullptr, 0, MPI_BYTE, partner_, 0, world_.comm, MPI_STATUS_IGNORE);
    } else {
      MPI_Send(nullptr, 0, MPI_BYTE, partner_, 0, world_.comm);
    }
  }

  // The other ranks wait in Carpool's barrier, where they sleep.
  template <typename Step>
  double best_seconds(int pairs, const Step& step) {
    constexpr int kBatches = 7;
    constexpr double kBatchSeconds = 0.03;
    double best = HUGE_VAL;
    for (int batch = 0, steps = 1; batch < kBatches; ++batch) {
      carpool_itself().Barrier(world_.comm);
      const auto start = std::chrono::steady_clock::now();
      for (int done = 0; pair_ < pairs && done < steps; ++done) step();
      const std::chrono::duration<double> own = std::chrono::steady_clock::now() - start;
      carpool_itself().Barrier(world_.comm);
      const double seconds = world_.largest(own.count()) / steps;
      if (batch > 1) best = std::min(best, seconds);
      steps = static_cast<int>(std::min(kBatchSeconds / seconds, 1e5)) + 1;
    }
    return best;
  }

  const World& world_;
  int pairs_ = 0;
  int pair_ = INT32_MAX;
  int partner_ = MPI_PROC_NULL;
  bool sends_ = false;
  std::vector<char> space_ = std::vector<char>(32 * kMiB);
  std::vector<MPI_Request> requests_;
};

constexpr OutputFormat kMachineOutput{"a machine file", [](std::string_view start) {
                                        return start.starts_with('{') &&
                                               contains_any(start, {R"("network_bytes_per_second")"});
                                      }};

}  // namespace

void measure_machine(const World& world, const std::string& path) {
  if (world.nodes < 2) throw Error("--write-machine needs ranks on two nodes");
  if (world.rank == 0) check_output_file(path, kMachineOutput);
  MachineProbe probe(world);
  const Machine machine = probe.measure();
  if (world.rank != 0) return;
  nlohmann::ordered_json json{{"format", kMachineFormat}};
  for (const MachineFigure& figure : kMachineFigures) {
    // Three digits are more than it can tell.
    json[figure.key] =
        std::stod(formatted("{:.3g}", std::clamp(machine.*figure.member, figure.least, figure.most)));
  }
  json["sources"] = {formatted("Measured by carpool bench with {}, between two nodes, on {} ranks of each.",
                               MpiLibrary::find().value().version(), probe.pairs())};
  write_output_file(path, kMachineOutput, [&](std::ostream& out) { out << json.dump(2) << '\n'; });
  fmt::print("{}\n", json.dump(2));
  flush_standard_output();
}

}  // namespace carpool::bench
