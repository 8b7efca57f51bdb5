// Times each algorithm that Open MPI's tuned component can be forced to use. The component reads that setting
// whenever a communicator is made.
#include <array>

#include "bench/measure.h"
#include "common/format.h"

namespace carpool::bench {

std::optional<ForcedAlgorithm> fastest_forced_algorithm(const World& world, BenchCase bench_case,
                                                        const MakeWorkload& make_workload) {
  int index = 0;
  const std::string variable = formatted("coll_tuned_{}_algorithm", bench_case.name());
  if (MPI_T_cvar_get_index(variable.c_str(), &index) != MPI_SUCCESS) return std::nullopt;
  MPI_T_enum algorithms{};
  MPI_T_cvar_get_info(index, nullptr, nullptr, nullptr, nullptr, &algorithms, nullptr, nullptr, nullptr,
                      nullptr);
  int count = 0;
  MPI_T_enum_get_info(algorithms, &count, nullptr, nullptr);
  MPI_T_cvar_handle setting{};
  int values = 0;
  MPI_T_cvar_handle_alloc(index, nullptr, &setting, &values);
  int usual = 0;
  MPI_T_cvar_read(setting, &usual);

  std::optional<ForcedAlgorithm> fastest;
  for (int item = 0; item < count; ++item) {
    int algorithm = 0;
    std::array<char, 64> name{};
    int length = name.size();
    MPI_T_enum_get_item(algorithms, item, &algorithm, name.data(), &length);
    const bool is_for_two_ranks = std::string_view(name.data()) == "two_proc";
    if (algorithm == 0 || (is_for_two_ranks && world.ranks != 2) ||
        MPI_T_cvar_write(setting, &algorithm) != MPI_SUCCESS)
      continue;
    World forced = world;
    the_mpi().Comm_dup(world.comm, &forced.comm);
    MPI_T_cvar_write(setting, &usual);
    const double seconds = time_the_mpi(world, *make_workload(forced));
    the_mpi().Comm_free(&forced.comm);
    if (!fastest || seconds < fastest->seconds) fastest = {name.data(), seconds};
  }
  MPI_T_cvar_handle_free(&setting);
  return fastest;
}

}  // namespace carpool::bench
