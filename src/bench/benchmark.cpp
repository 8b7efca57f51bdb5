// The MPI program behind `carpool bench`, as a module that loader/main.cpp loads after the MPI.
#include <mpi.h>

#include <algorithm>
#include <cstdlib>

#include "bench/baseline.h"
#include "bench/cuda_memory.h"
#include "bench/runs.h"
#include "common/bench_request.h"
#include "common/error.h"
#include "common/settings.h"
#include "common/sys/mpi_library.h"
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

// Before MPI_Init, since MPIs look for a GPU there.
void start_gpu() {
  int local_rank = 0;
  for (const char* name :
       {"SLURM_LOCALID", "PALS_LOCAL_RANKID", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"}) {
    if (const char* value = std::getenv(name)) local_rank = static_cast<int>(parse_count(value));
  }
  CudaMemory::start(local_rank);
}

void refuse_what_the_mpi_cannot_take(const BenchRequest& request) {
  if (does_mpi_take_cuda_memory()) return;
  const Settings settings = checked_settings_from_environment();
  // A skewed block may be many times the mean, and a nonblocking call may pass through.
  const std::size_t largest =
      std::min(settings.arena_limit, 4 * kKiB) / (request.pattern == Pattern::skewed ? 2 : 1);
  const auto is_safe = [](const BenchCase& bench_case) {
    return bench_case.baseline != Baseline::mpi && form_of(bench_case.operation) == Form::blocking;
  };
  if (settings.policy != Policy::always ||
      !std::all_of(request.cases.begin(), request.cases.end(), is_safe) ||
      *std::max_element(request.sizes.begin(), request.sizes.end()) > largest) {
    throw Error(
        formatted("this MPI does not take GPU memory. Time blocking calls with --policy always --baseline "
                  "copy-a-peer --sizes 8:{}",
                  largest));
  }
}

// An MPI that does not speak with srun starts each task as a job of its own.
void refuse_separate_jobs(const World& world) {
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  // Another launcher's daemons may be the tasks.
  const bool is_task =
      std::getenv("MPI_LOCALRANKID") == nullptr && std::getenv("OMPI_COMM_WORLD_RANK") == nullptr;
  if (world.ranks == 1 && is_task && tasks != nullptr && std::string_view(tasks) != "1") {
    throw Error(
        formatted("srun started {} tasks, but {} sees one rank. Choose from 'srun --mpi=list', or name your "
                  "program with --mpi-of",
                  tasks, MpiLibrary::find().value().version()));
  }
}

void run(const BenchRequest& request) {
  const World world;
  refuse_separate_jobs(world);
  if (!request.machine_file.empty()) return measure_machine(world, request.machine_file);
  if (request.cases.front().is_on_device) refuse_what_the_mpi_cannot_take(request);
  int level = 0;
  if (request.forces_algorithms) MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
  run_cases(world, request);
  if (request.forces_algorithms) MPI_T_finalize();
}

}  // namespace
}  // namespace carpool::bench

extern "C" [[gnu::visibility("default")]] int carpool_run_benchmark(const char* request_json,
                                                                    const char* machine_file) {
  bool has_started = false;
  try {
    carpool::BenchRequest request = nlohmann::json::parse(request_json);
    request.machine_file = machine_file;
    if (request.cases.front().is_on_device) carpool::bench::start_gpu();
    has_started = MPI_Init(nullptr, nullptr) == MPI_SUCCESS;
    carpool::bench::run(request);
  } catch (const std::exception& error) {
    carpool::warn(error.what());
    carpool::let_warning_arrive();
    return has_started ? MPI_Abort(MPI_COMM_WORLD, 1) : carpool::kUsageStatus;
  }
  MPI_Finalize();
  return 0;
}
