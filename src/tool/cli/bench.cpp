
#include <CLI/CLI.hpp>
#include <cstdlib>
#include <memory>

#include "common/bench_request.h"
#include "common/format.h"
#include "common/settings.h"
#include "tool/cli/commands.h"
#include "tool/cli/launch.h"
#include "tool/cli/setting_options.h"

namespace carpool::tool {

void add_bench_command(CLI::App& app) {
  CLI::App* bench = app.add_subcommand("bench", "Time the MPI against Carpool: mpiexec -n 64 carpool bench");
  const auto words = std::make_shared<BenchWords>();
  bench->add_option_function<std::vector<std::string>>(
      "OPERATION",
      [words](const std::vector<std::string>& operations) {
        words->operations = formatted("{}", fmt::join(operations, ","));
      },
      formatted("{}, round or communicator; the first two by default", fmt::join(kOperationNames, ", ")));
  bench->add_option("--sizes", words->sizes, "Mean bytes a block: a list of sizes and doubling ranges")
      ->type_name("8:64K")
      ->capture_default_str();
  bench->add_option("--pattern", words->pattern, "The blocks of an alltoallv or alltoallw")
      ->type_name("uniform|skewed|sparse");
  bench->add_option("--repeats", words->repeats, "Turns that each side takes at each size")
      ->type_name("N")
      ->capture_default_str();
  bench->add_flag_callback(
      "--json", [words] { words->format = "json"; }, "Write the results as JSON");
  bench
      ->add_option("--write-machine", words->machine_file,
                   "Measure two nodes, and write a machine file for explain and plan")
      ->type_name("FILE");
  bench->add_option("--device", words->device, "Put the buffers in GPU memory")->type_name("cuda");
  bench->add_option("--baseline", words->baseline, "With --device: what Carpool is held against")
      ->type_name("mpi|copy-a-peer|copy-each-way");
  add_setting_option(*bench, "--policy", "CARPOOL_POLICY", "auto|always|never");

  bench->callback([words] {
    // The benchmark makes no call that could hold a nonblocking one up, though its use of dlopen hides that.
    setenv("CARPOOL_NONBLOCKING", "always", 0);
    checked_settings_from_environment();
    parse_bench_request(*words);
    launch_with_carpool({bench_path(), words->operations, words->sizes, words->pattern, words->repeats,
                         words->format, words->machine_file, words->device, words->baseline});
  });
}

}  // namespace carpool::tool
