#include "runtime/mpi/entry/foreign_mpi.h"

#include <atomic>
#include <cstdlib>

#include "common/build.h"
#include "common/format.h"
#include "runtime/engine/summary.h"
#include "runtime/mpi/host/library.h"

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

void warn_of_foreign_mpi() {
  static std::atomic<bool> has_spoken = false;
  if (has_spoken.exchange(true) || !is_first_rank_by_launcher()) return;
  const std::optional<MpiLibrary> library = MpiLibrary::find();
  warn(formatted(
      "this Carpool was built for {}, but the program runs on {}. It runs on without Carpool; build "
      "Carpool with the program's mpicc to serve it.",
      kBuiltForMpi, library ? library->version() : "an MPI that Carpool does not know"));
  give_summary(Stats(), read_settings_from_environment().settings, Reason::other_mpi);
}

}  // namespace carpool::runtime
