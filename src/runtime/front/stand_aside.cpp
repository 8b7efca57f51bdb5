#include "runtime/front/stand_aside.h"

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "common/error.h"
#include "common/format.h"
#include "runtime/engine/summary.h"

namespace carpool::runtime {
namespace {

// This MPI cannot be asked, since its handles are unknown.
bool is_first_rank_by_launcher() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(name)) return std::string_view(rank) == "0";
  }
  return true;
}

}  // namespace

void stand_aside(const std::string& why) {
  static std::atomic<bool> has_spoken = false;
  if (has_spoken.exchange(true) || !is_first_rank_by_launcher()) return;
  warn(formatted("{}. It runs on without Carpool.", why));
  give_summary(Stats(), read_settings_from_environment().settings, Reason::other_mpi);
}

void end_job(const std::string& why) {
  warn(why);
  let_warning_arrive();
  // Hydra ends the other ranks only if this one dies of a signal.
  std::raise(SIGKILL);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace carpool::runtime
