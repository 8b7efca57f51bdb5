#include "tool/report/launchers.h"

#include "common/format.h"

namespace carpool::tool {

std::string how_to_bind(const Run& run, int threads) {
  const std::string launcher = run.fact("launcher");
  if (launcher == "srun") return formatted("srun --cpus-per-task={} --hint=nomultithread", threads);
  if (launcher == "pals") return formatted("mpiexec --cpu-bind depth --depth {}", threads);
  if (launcher == "hydra" && run.is_intel_mpi())
    return formatted("mpiexec -genv I_MPI_PIN_DOMAIN {}", threads > 1 ? "auto" : "core");
  if (launcher == "hydra")
    return threads > 1 ? formatted("mpiexec -bind-to core:{}", threads) : "mpiexec -bind-to core";
  if (launcher != "openmpi") return "your launcher's option for binding to cores";
  return threads > 1 ? formatted("mpiexec --map-by slot:PE={} --bind-to core", threads)
                     : "mpiexec --bind-to core";
}

std::string how_to_widen(const Run& run, int threads) {
  return run.fact("launcher") == "openmpi" ? "mpiexec --bind-to none" : how_to_bind(run, threads);
}

std::string how_to_export(const Run& run, const std::string& variable) {
  const std::string launcher = run.fact("launcher");
  if (launcher == "srun") return formatted("srun --export=ALL,{}=VALUE", variable);
  if (launcher == "pals") return formatted("mpiexec --env {}=VALUE", variable);
  if (launcher == "hydra") return formatted("mpiexec -genv {} VALUE", variable);
  return launcher == "openmpi" ? formatted("mpiexec -x {}=VALUE", variable)
                               : formatted("export {}=VALUE", variable);
}

}  // namespace carpool::tool
