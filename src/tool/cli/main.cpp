
#include "common/build.h"
#include "common/format.h"
#include "common/quoting.h"
#include "common/sys/output_file.h"
#include "tool/cli/commands.h"
#include "tool/readers/results.h"

namespace carpool::tool {
namespace {

int run_command_line(int argc, char** argv) {
  CLI::App app("Carpool makes an MPI program's exchanges faster and says why it is slow, with no rebuild.",
               "carpool");
  app.set_version_flag("--version", formatted("carpool {}", kVersion));
  app.require_subcommand(0, 1);
  Args args(argv + 1, argv + argc);
  add_run_command(app, args);
  add_bench_command(app);
  add_report_command(app);
  add_explain_command(app);
  add_plan_command(app);
  add_tune_command(app, args);
  add_info_command(app);
  // For the build, and so hidden from --help.
  std::string manual_template;
  app.add_option("--manual-page", manual_template)->group("");
  try {
    app.parse(Args(args.rbegin(), args.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  if (!manual_template.empty()) {
    print_manual_page(app, manual_template);
  } else if (app.get_subcommands().empty()) {
    throw Error("no command was given; 'carpool --help' lists them");
  }
  return 0;
}

}  // namespace
}  // namespace carpool::tool

int main(int argc, char** argv) {
  try {
    const int status = carpool::tool::run_command_line(argc, argv);
    carpool::flush_standard_output();
    return status;
  } catch (const carpool::tool::LaunchError& error) {
    carpool::warn(carpool::printable(error.what()));
    return error.status;
  } catch (const carpool::tool::AmbiguousText& ambiguity) {
    // The one message of several lines. `explain` has made its cause printable.
    carpool::warn(ambiguity.what());
    return carpool::kUsageStatus;
  } catch (const std::exception& error) {
    carpool::warn(carpool::printable(error.what()));
    return carpool::kUsageStatus;
  }
}
