#include "bench/gpu_run.h"

#include <algorithm>
#include <cstdlib>

#include "bench/baseline.h"
#include "bench/cuda_memory.h"
#include "common/settings.h"
#include "common/text.h"
#include "common/units.h"

namespace carpool::bench {
namespace {

// Open MPI has this, and MPICH from 4.1.
bool does_mpi_take_cuda_memory() {
  auto* const query = reinterpret_cast<int (*)()>(function_of_the_mpi("MPIX_Query_cuda_support"));
  const char* crays = std::getenv("MPICH_GPU_SUPPORT_ENABLED");
  return query != nullptr ? query() != 0 : crays != nullptr && crays == std::string_view("1");
}

}  // namespace

void start_gpu() {
  int turn = 0;
  for (const char* name :
       {"SLURM_LOCALID", "PALS_LOCAL_RANKID", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"}) {
    if (const char* local_rank = std::getenv(name)) turn = static_cast<int>(parse_count(local_rank));
  }
  CudaMemory::start(turn);
}

void refuse_what_the_mpi_cannot_take(const BenchRequest& request) {
  if (does_mpi_take_cuda_memory()) return;
  const Settings settings = checked_settings_from_environment();
  // A skewed block may be many times the mean, and a nonblocking call may pass through.
  const std::size_t largest =
      std::min(settings.arena_limit, 4 * kKiB) / (request.pattern == Pattern::skewed ? 2 : 1);
  const auto is_safe = [](const Job& job) {
    return job.baseline != Baseline::mpi && form_of(job.operation) == Form::blocking;
  };
  if (settings.policy != Policy::always || !std::all_of(request.jobs.begin(), request.jobs.end(), is_safe) ||
      *std::max_element(request.sizes.begin(), request.sizes.end()) > largest) {
    throw Error(
        formatted("this MPI does not take GPU memory. Time blocking calls with --policy always --baseline "
                  "copy-a-peer --sizes 8:{}",
                  largest));
  }
}

}  // namespace carpool::bench
