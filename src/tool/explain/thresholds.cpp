// From src/mpi/coll/cvars.txt, maint/tuning/coll/mpir/generic.json and iqueue_init.c in MPICH; from
// coll_tuned_decision_fixed.c and `ompi_info --all` in Open MPI; and from `ucx_info -c`.
#include "tool/explain/thresholds.h"

#include <array>

#include "common/format.h"
#include "common/units.h"
#include "tool/readers/operations.h"

namespace carpool::tool {
namespace {

struct KnownThreshold {
  enum Edge : std::uint8_t { above, at, at_in_all };  // The last counts the blocks of all ranks.

  std::string_view library;
  std::string_view operation;  // Empty: that of any message.
  Edge edge;
  std::uint64_t bytes;
  std::string_view change;
  std::string_view setting;
  std::uint64_t fewest_ranks = 0;
  std::uint64_t most_ranks = UINT64_MAX;
};

constexpr std::string_view kLeavesBruck = "leaves Bruck's algorithm";
constexpr std::string_view kTunedAlltoall = "OMPI_MCA_coll_tuned_alltoall_algorithm";
using Known = KnownThreshold;

// A message of exactly an eager limit is past it, since the limit includes a header.
constexpr std::array kKnownThresholds{
    Known{"MPICH", "alltoall", Known::above, 256, kLeavesBruck, "MPIR_CVAR_ALLTOALL_SHORT_MSG_SIZE", 8},
    Known{"MPICH", "alltoall", Known::above, 32768, "goes over to pairwise exchange",
          "MPIR_CVAR_ALLTOALL_MEDIUM_MSG_SIZE"},
    Known{"MPICH", "allreduce", Known::above, 2048, "leaves recursive doubling",
          "MPIR_CVAR_ALLREDUCE_SHORT_MSG_SIZE"},
    Known{"MPICH", "reduce", Known::above, 2048, "leaves its binomial tree",
          "MPIR_CVAR_REDUCE_SHORT_MSG_SIZE"},
    Known{"MPICH", "bcast", Known::above, 12288, "leaves its binomial tree", "MPIR_CVAR_BCAST_SHORT_MSG_SIZE",
          8},
    Known{"MPICH", "bcast", Known::above, 524288, "goes over to a ring", "MPIR_CVAR_BCAST_LONG_MSG_SIZE", 8},
    Known{"MPICH", "allgather", Known::at_in_all, 81920, kLeavesBruck, "MPIR_CVAR_ALLGATHER_SHORT_MSG_SIZE"},
    Known{"MPICH", "allgather", Known::at_in_all, 524288, "goes over to a ring",
          "MPIR_CVAR_ALLGATHER_LONG_MSG_SIZE"},
    Known{"Open MPI", "alltoall", Known::at, 512, kLeavesBruck, kTunedAlltoall, 16, 63},
    Known{"Open MPI", "alltoall", Known::at, 1024, kLeavesBruck, kTunedAlltoall, 64, 511},
    Known{"Open MPI", "alltoall", Known::at, 512, kLeavesBruck, kTunedAlltoall, 512, 2047},
    Known{"Open MPI", "alltoall", Known::at, 1024, kLeavesBruck, kTunedAlltoall, 2048, 4095},
    Known{"Open MPI", "alltoall", Known::at, 2048, kLeavesBruck, kTunedAlltoall, 4096},
    Known{"MPICH", "", Known::at, 8192, "needs several cells of shared memory",
          "MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE"},
    Known{"Open MPI", "", Known::at, 4096, "stops sending eagerly within a node",
          "OMPI_MCA_btl_vader_eager_limit (btl_sm in Open MPI 5)"},
    Known{"Open MPI", "", Known::at, 65536, "stops sending eagerly over TCP", "OMPI_MCA_btl_tcp_eager_limit"},
    Known{"UCX", "", Known::above, 8256, "outgrows one eager segment", "UCX_RNDV_THRESH and UCX_SEG_SIZE"},
    Known{"Open MPI", "", Known::at, 12288, "stops sending eagerly over openib",
          "OMPI_MCA_btl_openib_eager_limit"},
};

bool applies(const KnownThreshold& known, const ResultTable& table, MpiFamily mpi) {
  const std::uint64_t ranks = table.job.ranks;
  const bool is_of_other_mpi = known.library == (mpi == MpiFamily::mpich      ? "Open MPI"
                                                 : mpi == MpiFamily::open_mpi ? "MPICH"
                                                                              : "");
  const bool needs_ranks = known.edge == Known::at_in_all || known.fewest_ranks > 8;
  return !is_of_other_mpi && (known.operation.empty() || known.operation == table.operation) &&
         (ranks == 0 ? !needs_ranks : known.fewest_ranks <= ranks && ranks <= known.most_ranks);
}

}  // namespace

std::vector<Threshold> thresholds_between(std::uint64_t before, std::uint64_t after, const ResultTable& table,
                                          MpiFamily mpi) {
  std::vector<Threshold> found;
  for (const KnownThreshold& known : kKnownThresholds) {
    if (table.tool == Tool::nccl || table.label == "Carpool" || !applies(known, table, mpi)) continue;
    std::uint64_t first_past = known.bytes + (known.edge == Known::above ? 1 : 0);
    if (known.edge == Known::at_in_all) first_past = round_up(known.bytes, table.job.ranks) / table.job.ranks;
    if (before >= first_past || after < first_past) continue;
    found.push_back(
        {formatted("{} {} {} {}{}", known.library, known.change, known.edge == Known::above ? "above" : "at",
                   format_bytes(known.bytes), known.edge == Known::at_in_all ? " in all" : ""),
         std::string(known.setting)});
  }
  return found;
}

}  // namespace carpool::tool
