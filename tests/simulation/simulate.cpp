// Times one Alltoall on a simulated machine, and prints it as JSON.
//
//   simulate WAY NODES PPN BYTES MACHINE
//
// WAY is carpool (under the CARPOOL_ settings), pairs (one message a pair between nodes) or bruck. The first
// two are the library's own code, and every byte is verified.
#include <iostream>

#include "common/error.h"
#include "common/format.h"
#include "common/plan/work_cost.h"
#include "common/text.h"
#include "runtime/engine/team.h"
#include "simulation/fabric.h"
#include "support/cluster.h"
#include "support/synthetic_call.h"
#include "tool/model/machine_file.h"
#include "tool/model/traffic_model.h"

namespace carpool::testing {

using namespace runtime;
using namespace tool;
namespace {

struct Job {
  int nodes;
  int node_size;
  std::size_t block_bytes;

  int ranks() const { return nodes * node_size; }
};

// Charges a rank's work whenever it accesses the user's blocks. Its other work is spread over its reads.
class TimedCall final : public SyntheticCall {
 public:
  TimedCall(int rank, std::span<const Block> blocks, Fabric& fabric, const NodeCounts& counts)
      : SyntheticCall(rank, blocks, blocks, true),
        fabric_(fabric),
        port_(fabric.port(rank)),
        copies_of_read_(counts.is_forwarded ? 2 : 1),
        control_seconds_(kStepControlSeconds * static_cast<double>(counts.steps) /
                         static_cast<double>(blocks.size())) {}

 private:
  void have_copied(std::size_t bytes, bool is_read) const override {
    const double copy = kBlockSeconds + fabric_.copying_seconds(static_cast<double>(bytes));
    port_.work(is_read ? copies_of_read_ * copy + control_seconds_ : copy);
  }

  const Fabric& fabric_;
  Fabric::Port& port_;
  double copies_of_read_;
  double control_seconds_;
};

void run_task(Task& task, Fabric::Port& port) {
  for (Progress progress = Progress::moved; progress != Progress::done;) {
    progress = task.advance();
    if (progress == Progress::stuck) {
      port.wait();
    } else {
      port.catch_up();
      port.notify_neighbours();
    }
  }
}

double time_library(const Job& job, Settings settings, Fabric& fabric) {
  settings.cores = Cores::own;
  settings.single_copy = false;
  const NodeCounts counts =
      TrafficModel(job.nodes, job.node_size, settings).count(Operation::alltoall, job.block_bytes);
  if (!has_room_for_cluster(job.ranks(), job.nodes * counts.staging_bytes))
    throw Error("too little memory, or too few files");
  Cluster cluster(nodes_of(std::vector(job.nodes, job.node_size)), settings);
  const std::vector<std::variant<TeamConfig, Reason>> outcomes = cluster.set_up();
  const std::vector<Block> blocks(job.ranks(), {0, job.block_bytes});
  int right = 0;
  const double seconds = fabric.run([&](int rank) {
    Team team(std::get<TeamConfig>(outcomes[rank]), settings, fabric.port(rank));
    TimedCall rank_call(rank, blocks, fabric, counts);
    run_task(team.start(rank_call.call()), fabric.port(rank));
    right += rank_call.is_right() ? 1 : 0;
  });
  if (right != job.ranks()) throw Error("a rank has wrong bytes");
  return seconds;
}

// In step k a rank packs the blocks whose distance has bit k, and sends them 2^k ranks up. It rotates all
// blocks before and after (Bruck and others, 1997).
double time_bruck(const Job& job, Fabric& fabric) {
  const int ranks = job.ranks();
  const double copy = kBlockSeconds + fabric.copying_seconds(static_cast<double>(job.block_bytes));
  return fabric.run([&](int rank) {
    Fabric::Port& port = fabric.port(rank);
    port.work(ranks * copy);
    for (int distance = 1; distance < ranks; distance *= 2) {
      const int blocks = ranks / (2 * distance) * distance + std::max(0, ranks % (2 * distance) - distance);
      const Message message{nullptr, static_cast<std::int64_t>(blocks * job.block_bytes)};
      port.work(blocks * copy);
      for (const Network::Request request :
           {port.receive((rank + ranks - distance) % ranks, MessageClass::direct, message),
            port.send((rank + distance) % ranks, MessageClass::direct, message)}) {
        for (port.poll(); !port.test(request); port.poll()) port.wait();
      }
      port.work(blocks * copy);
    }
    port.work(ranks * copy);
  });
}

void simulate(std::span<char*> words) {
  enum Way : std::uint8_t { carpool, pairs, bruck };
  const auto way = parse_choice<Way>(words[1], std::array<std::string_view, 3>{"carpool", "pairs", "bruck"});
  const Job job{static_cast<int>(parse_count_within(words[2], 2, 100'000)),
                static_cast<int>(parse_count_within(words[3], 1, 1000)),
                parse_bytes_within(words[4], 1, kMiB)};
  const Machine machine = find_machine(words[5]);
  Settings settings = checked_settings_from_environment();
  if (way == pairs) settings.bundle_limit = 0;

  const simgrid::s4u::Engine engine("simulate");
  xbt_log_control_set("root.threshold:warning");
  // The default model is one of TCP.
  for (const char* choice : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0",
                             "network/weight-S:0", "contexts/stack-size:64", "contexts/guard-size:0"})
    simgrid::s4u::Engine::set_config(choice);
  Fabric fabric(machine, job.nodes, job.node_size);
  const double seconds = way == bruck ? time_bruck(job, fabric) : time_library(job, settings, fabric);
  std::cout << formatted(R"({{"seconds": {}, "messages_per_node": {}}})", seconds,
                         fabric.messages_of_busiest_node())
            << '\n';
}

}  // namespace
}  // namespace carpool::testing

int main(int count, char** words) {
  try {
    if (count != 6) throw carpool::Error("the arguments are WAY NODES PPN BYTES MACHINE");
    carpool::testing::simulate({words, static_cast<std::size_t>(count)});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "simulate: " << error.what() << '\n';
    return 2;
  }
}
