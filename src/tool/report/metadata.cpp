#include "tool/report/report.h"

namespace carpool::tool {

RunMetadata RunMetadata::from(Facts recorded) {
  return {recorded["program"],
          recorded["mpi"],
          recorded["launcher"],
          recorded["policy"],
          recorded["layer"],
          recorded["libraries"],
          recorded["fabric"],
          recorded["host_fabric"],
          recorded["settings_unknown"],
          recorded["settings_left_behind"],
          !recorded["shared_memory"].empty(),
          !recorded["yields"].empty()};
}

std::string RunMetadata::how_to_bind(int threads) const {
  if (launcher == "srun") return formatted("srun --cpus-per-task={} --hint=nomultithread", threads);
  if (launcher == "pals") return formatted("mpiexec --cpu-bind depth --depth {}", threads);
  if (launcher == "hydra" && is_intel_mpi())
    return formatted("mpiexec -genv I_MPI_PIN_DOMAIN {}", threads > 1 ? "auto" : "core");
  if (launcher == "hydra")
    return threads > 1 ? formatted("mpiexec -bind-to core:{}", threads) : "mpiexec -bind-to core";
  if (launcher != "openmpi") return "your launcher's option for binding to cores";
  return threads > 1 ? formatted("mpiexec --map-by slot:PE={} --bind-to core", threads)
                     : "mpiexec --bind-to core";
}

std::string RunMetadata::how_to_widen(int threads) const {
  return launcher == "openmpi" ? "mpiexec --bind-to none" : how_to_bind(threads);
}

std::string RunMetadata::how_to_export(std::string_view variable) const {
  if (launcher == "srun") return formatted("srun --export=ALL,{}=VALUE", variable);
  if (launcher == "pals") return formatted("mpiexec --env {}=VALUE", variable);
  if (launcher == "hydra") return formatted("mpiexec -genv {} VALUE", variable);
  return launcher == "openmpi" ? formatted("mpiexec -x {}=VALUE", variable)
                               : formatted("export {}=VALUE", variable);
}

}  // namespace carpool::tool
