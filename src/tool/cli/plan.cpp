#include "tool/model/plan.h"

#include <memory>

#include "common/format.h"
#include "tool/cli/commands.h"
#include "tool/render/formats.h"

namespace carpool::tool {
namespace {

struct PlanArgs {
  std::string operation;
  std::string nodes;
  std::string ppn;
  std::string size;
  std::string machine;
  bool wants_json = false;
};

void run_plan(const PlanArgs& args) {
  PlanRequest request;
  request.operation =
      choice_option<Operation>("OPERATION", without_mpi_prefix(args.operation), kOperationNames);
  request.nodes = count_option("--nodes", args.nodes, TrafficModel::kMostRanks);
  request.ppn = count_option("--ppn", args.ppn, TrafficModel::kMostRanksOfNode);
  if (request.operation != Operation::barrier) {
    if (args.size.empty()) throw Error("--size is required");
    request.block_bytes =
        with_context("--size", [&] { return parse_bytes_within(args.size, 1, 1024 * kGiB); });
  }
  request.machine = machine_option(args.machine);
  const Plan plan = make_plan(request, checked_settings_from_environment());
  fmt::print("{}", args.wants_json ? as_json(plan) : as_text(plan));
}

}  // namespace

void add_plan_command(CLI::App& app) {
  const auto args = std::make_shared<PlanArgs>();
  CLI::App* plan =
      app.add_subcommand("plan", "Count the messages, bytes and memory of one call on any number of nodes");
  plan->footer("It gives the counts with and without Carpool.");
  add_option(*plan, "OPERATION", "", args->operation, "A call that Carpool serves, such as alltoall")
      ->required();
  add_option(*plan, "--nodes", "N", args->nodes, "The number of nodes")->required();
  add_option(*plan, "--ppn", "Q", args->ppn, "The number of ranks per node")->required();
  add_option(*plan, "--size", "BYTES", args->size, "The size of one block. A barrier needs none");
  add_machine_option(*plan, args->machine);
  add_json_flag(*plan, args->wants_json);
  plan->callback([args] { run_plan(*args); });
}

}  // namespace carpool::tool
