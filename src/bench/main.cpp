// The MPI program behind `carpool bench`, which checks its arguments and preloads the library.
#include <mpi.h>

#include <optional>

#include "bench/counter.h"
#include "bench/gpu_run.h"
#include "bench/machine_probe.h"
#include "bench/results.h"
#include "common/bench_request.h"
#include "common/error.h"

namespace carpool::bench {
namespace {

void run(const BenchRequest& request) {
  const World world;
  if (!request.machine_file.empty()) return measure_machine(world, request.machine_file);
  if (request.jobs.front().is_on_device) refuse_what_the_mpi_cannot_take(request);
  std::optional<Results> results;
  if (world.rank == 0) results.emplace(world, request);
  int rows_on_shared_cores = 0;
  int rows = 0;
  for (const Job job : request.jobs) {
    for (const std::size_t size : request.sizes_of(job)) {
      Row row{job, has_sizes_by_pair(job.operation) ? request.pattern : Pattern::uniform, size, std::nullopt};
      if (const std::unique_ptr<Workload> workload = Workload::make(world, job, row.pattern, size))
        row.measurement = measure(world, job, *workload, request.repeats);
      if (world.largest(static_cast<double>(carpool_count("shared_cores"))) > 0) ++rows_on_shared_cores;
      ++rows;
      if (results) results->add(row);
    }
  }
  if (results) results->finish(2 * rows_on_shared_cores >= rows);
}

}  // namespace
}  // namespace carpool::bench

int main(int argc, char** argv) {
  constexpr int kWords = 8;
  if (argc != 1 + kWords) {
    carpool::warn("start this program with 'carpool bench'");
    return carpool::kUsageStatus;
  }
  bool has_started = false;
  try {
    const carpool::BenchRequest request = carpool::parse_bench_request(
        {argv[1], argv[2], argv[3], argv[4], argv[5], argv[6], argv[7], argv[8]});
    if (request.jobs.front().is_on_device) carpool::bench::start_gpu();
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
