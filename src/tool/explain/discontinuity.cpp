// A time is a fixed cost and a cost for each byte, so it may stay flat, double with the size, or bend from
// one to the other. A discontinuity is what that leaves unexplained, between the two points before and the
// two after.
#include <cmath>

#include "common/units.h"
#include "tool/explain/explanation.h"
#include "tool/findings/phrases.h"

namespace carpool::tool {
namespace {

// The sizes at which MPICH, Open MPI and UCX change their algorithm or their protocol, by default.
// From src/mpi/coll/cvars.txt, maint/tuning/coll/mpir/generic.json and iqueue_init.c in MPICH; from
// coll_tuned_decision_fixed.c and `ompi_info --all` in Open MPI; and from `ucx_info -c`.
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

// "MPICH leaves Bruck's algorithm above 256 B"
std::string say_change(const KnownThreshold& known) {
  return formatted("{} {} {} {}{}", known.library, known.change, known.edge == Known::above ? "above" : "at",
                   format_bytes(known.bytes), known.edge == Known::at_in_all ? " in all" : "");
}

// Those that lie between the two sizes, the likeliest first.
std::vector<KnownThreshold> thresholds_between(std::uint64_t before, std::uint64_t after,
                                               const ResultTable& table, MpiFamily mpi) {
  return filtered(kKnownThresholds, [&](const KnownThreshold& known) {
    if (table.tool == Tool::nccl || table.label == "Carpool" || !applies(known, table, mpi)) return false;
    std::uint64_t first_past = known.bytes + (known.edge == Known::above ? 1 : 0);
    if (known.edge == Known::at_in_all) first_past = round_up(known.bytes, table.job.ranks) / table.job.ranks;
    return before < first_past && first_past <= after;
  });
}

// Healthy curves of OSU's stray by up to a quarter where a cache runs out.
constexpr double kLeastRise = 1.3;
constexpr double kLeastDrop = 1.4;
constexpr double kNoisesInAStep = 3;

// No less than nothing, and no more than if all of `within` were for its bytes.
double seconds_a_byte(const CurvePoint& from, const CurvePoint& to, const CurvePoint& within) {
  if (from.x == to.x) return 0;
  const double slope = (to.seconds - from.seconds) / static_cast<double>(to.x - from.x);
  return std::clamp(slope, 0.0, within.seconds / static_cast<double>(within.x));
}

// The factor that lasts, of the step in time on reaching `at`. It is 1 if there is none.
double lasting_step(const Curve& curve, std::size_t at) {
  const std::vector<CurvePoint>& points = curve.points;
  const auto& [earlier, before, after, later] =
      std::tie(points[at - 2], points[at - 1], points[at], points[at + 1]);
  const auto& [first, last] =
      std::tie(points[at < 3 ? 0 : at - 3], points[std::min(at + 2, points.size() - 1)]);
  const auto between = [](const CurvePoint& from, const CurvePoint& to) {
    return static_cast<double>(to.x - from.x);
  };

  const double steepest = std::max(seconds_a_byte(first, before, after), seconds_a_byte(after, last, after));
  const double rise = (std::min(after.seconds, later.seconds) - steepest * between(before, after)) /
                      std::max(before.seconds, earlier.seconds);
  // Once the time grows with the size, only more than that growth counts.
  constexpr double kMoreThanGrowth = 1.15;
  const bool only_grows = before.seconds > kLeastRise * earlier.seconds &&
                          after.seconds / static_cast<double>(after.x) <
                              kMoreThanGrowth * before.seconds / static_cast<double>(before.x);
  if (rise > 1) return only_grows || (curve.table->is_bandwidth && after.value >= before.value) ? 1 : rise;

  const double slope_before = seconds_a_byte(first, earlier, earlier);
  const double slope_after = seconds_a_byte(later, last, later);
  const double high = std::min(before.seconds, earlier.seconds + slope_before * between(earlier, before));
  const double low = std::max(after.seconds, later.seconds - slope_after * between(after, later));
  // A time that only pauses in its growth is no step, but the bandwidth then takes one.
  const double growth =
      curve.table->is_bandwidth ? std::min(slope_before, slope_after) * between(before, after) : 0;
  return std::min(1.0, low / (high + growth));
}

MpiFamily mpi_of(const ResultTable& table, const ParseResult& parsed) {
  const MpiFamily named = table.command ? parsed.commands[*table.command].mpi : MpiFamily::unknown;
  return named != MpiFamily::unknown ? named : mpi_named_in(table.label);
}

Finding discontinuity_at(const Curve& curve, std::size_t at, const ParseResult& parsed) {
  const auto& [before, after] = std::tie(curve.points[at - 1], curve.points[at]);
  const bool gets_slower = (after.value > before.value) != curve.table->is_bandwidth;
  Finding finding{.kind = FindingKind::cliff,
                  .operation = curve.table->operation,
                  .ratio = after.value / before.value,
                  .size = after.x};
  finding.runs = curve.tables;
  const std::string change = *finding.ratio < 1 ? "drops " + say_percent(1 - *finding.ratio)
                                                : formatted("rises {} times", say_factor(*finding.ratio));
  finding.summary =
      formatted("The {} of {} {} at {}, from {} to {}.", curve.table->is_bandwidth ? "bandwidth" : "time",
                curve.name, change, format_bytes(after.x), curve.say_value(before), curve.say_value(after));
  finding.evidence.emplace_back("The step lasts, and neither noise nor the larger size explains it.");
  const auto causes = thresholds_between(before.x, after.x, *curve.table, mpi_of(*curve.table, parsed));
  for (const KnownThreshold& cause : causes)
    finding.add_evidence("Likely cause: {} ({}).", say_change(cause), cause.setting);
  finding.remedy =
      causes.empty()
          ? formatted("Look for a change of algorithm or protocol between {} and {}, and move it {}.",
                      format_bytes(before.x), format_bytes(after.x), gets_slower ? "up" : "down")
          : formatted("Change {}, so that the faster side of the step serves {} sizes too.",
                      causes[0].setting, gets_slower ? "larger" : "smaller");
  return finding;
}

}  // namespace

Findings find_discontinuities(const Curve& curve, const ParseResult& parsed) {
  Findings findings;
  for (std::size_t at = 2; curve.has_sizes() && at + 1 < curve.points.size(); ++at) {
    const double factor = lasting_step(curve, at);
    const double step = std::abs(std::log(factor));
    if (step < std::max(std::log(factor > 1 ? kLeastRise : kLeastDrop), kNoisesInAStep * curve.noise))
      continue;
    findings.push_back(discontinuity_at(curve, at, parsed));
    findings.back().cost = std::exp(step);
  }
  return findings;
}

}  // namespace carpool::tool
