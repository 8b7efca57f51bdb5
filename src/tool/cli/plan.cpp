#include "tool/model/plan.h"

#include <CLI/CLI.hpp>
#include <memory>

#include "common/error.h"
#include "common/format.h"
#include "common/text.h"
#include "tool/cli/commands.h"
#include "tool/model/machine_file.h"
#include "tool/render/formats.h"

namespace carpool::tool {
namespace {

struct PlanWords {
  std::string operation;
  std::string nodes;
  std::string ppn;
  std::string size;
  std::string machine;
  bool wants_json = false;
};

void run_plan(const PlanWords& words) {
  PlanRequest request;
  request.operation = with_context("OPERATION", [&] {
    return parse_choice<Operation>(without_mpi_prefix(words.operation), kOperationNames);
  });
  request.nodes =
      with_context("--nodes", [&] { return parse_count_within(words.nodes, 1, TrafficModel::kMostRanks); });
  request.ppn =
      with_context("--ppn", [&] { return parse_count_within(words.ppn, 1, TrafficModel::kMostRanksOfNode); });
  if (request.operation != Operation::barrier) {
    if (words.size.empty()) throw Error("--size is required");
    request.block_bytes =
        with_context("--size", [&] { return parse_bytes_within(words.size, 1, 1024 * kGiB); });
  }
  if (!words.machine.empty())
    request.machine = with_context("--machine", [&] { return find_machine(words.machine); });
  const Plan plan = make_plan(request, checked_settings_from_environment());
  fmt::print("{}", words.wants_json ? as_json(plan) : as_text(plan));
}

}  // namespace

void add_plan_command(CLI::App& app) {
  const auto words = std::make_shared<PlanWords>();
  CLI::App* plan =
      app.add_subcommand("plan", "Count the messages, bytes and memory of one call on any number of nodes");
  plan->add_option("OPERATION", words->operation, "A call that Carpool serves, such as alltoall")
      ->required()
      ->type_name("");
  plan->add_option("--nodes", words->nodes)->required()->type_name("N");
  plan->add_option("--ppn", words->ppn, "Ranks a node")->required()->type_name("Q");
  plan->add_option("--size", words->size, "Of a block")->type_name("BYTES");
  add_machine_option(*plan, words->machine);
  plan->add_flag("--json", words->wants_json, "Print JSON in place of the text");
  plan->callback([words] { run_plan(*words); });
}

}  // namespace carpool::tool
