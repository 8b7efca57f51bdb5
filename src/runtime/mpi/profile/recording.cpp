#include "runtime/mpi/profile/recording.h"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <numeric>

#include "common/build.h"
#include "common/format.h"
#include "common/sys/identity.h"
#include "common/text.h"
#include "runtime/mpi/host/library.h"
#include "runtime/mpi/profile/circle.h"
#include "runtime/mpi/profile/roads_seen.h"
#include "runtime/mpi/profile/settings_seen.h"
#include "runtime/mpi/state/process.h"
#include "runtime/profiler/endings.h"
#include "runtime/profiler/scribe.h"
#include "runtime/profiler/unwind/signal_stacks.h"

namespace carpool::runtime {
namespace {

struct BeforeMpi {
  ClockReading clock = ClockReading::now();
  ThreadIds threads = thread_ids();
  Facts settings = settings_in_environment();
};

const BeforeMpi& process_before_mpi() {
  static const BeforeMpi& before = *new BeforeMpi;
  return before;
}

bool has_variable(const char* name) { return std::getenv(name) != nullptr; }

// Slurm's cray_shasta plugin sets PALS's variables too, with its job and step as the application's id.
bool is_started_by_pals() {
  const auto value_of = [](const char* name) {
    return std::string(has_variable(name) ? std::getenv(name) : "");
  };
  return has_variable("PALS_RANKID") &&
         value_of("PALS_APID") != value_of("SLURM_JOB_ID") + "." + value_of("SLURM_STEP_ID");
}

// A launcher that runs under Slurm has Slurm's variables too, so Slurm comes last.
std::string launcher_name() {
  if (has_variable("OMPI_COMM_WORLD_SIZE")) return "openmpi";
  if (is_started_by_pals()) return "pals";
  if (has_variable("MPI_LOCALRANKID")) return "hydra";
  return has_variable("SLURM_STEP_ID") ? "srun" : "";
}

std::string for_file_name(std::string_view text) {
  std::string name(text.substr(0, 48));
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; },
      '_');
  return name;
}

// MPICH gives shared memory to a communicator after a few blocking Bcasts or Allreduces, and has only so much
// of it. What the recorder spent would change the order in which the program's own sums are added.
void keep_greatest(MPI_Comm comm, std::span<std::int64_t> words) {
  auto request = query<MPI_Request>(mpi().Iallreduce, MPI_IN_PLACE, words.data(),
                                    static_cast<int>(words.size()), mpi().int64, mpi().max, comm);
  for (int is_done = 0; check(mpi().Test(&request, &is_done, MPI_STATUS_IGNORE)), is_done == 0;)
    sched_yield();
}

// The random id keeps launches, array tasks and requeues apart, whatever their clocks and job numbers.
struct LaunchName {
  std::uint64_t id;
  std::int64_t started_at;
  std::array<char, 128> directory;
};

LaunchName agree_on_launch(MPI_Comm comm) {
  const auto now = std::chrono::system_clock::now();
  LaunchName name{random_key(), std::chrono::nanoseconds(now.time_since_epoch()).count(), {}};
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm local{};
  localtime_r(&seconds, &local);
  formatted("{:%Y%m%d-%H%M%S}-{}-{:016x}", local, for_file_name(program_invocation_short_name), name.id)
      .copy(name.directory.data(), name.directory.size() - 1);
  auto words = std::bit_cast<std::array<std::int64_t, sizeof name / sizeof(std::int64_t)>>(name);
  if (query<int>(mpi().Comm_rank, comm) != 0) words.fill(INT64_MIN);
  keep_greatest(comm, words);
  return std::bit_cast<LaunchName>(words);
}

Layout gather_layout(MPI_Comm comm, std::uint64_t node_key) {
  std::vector<std::uint64_t> keys(query<int>(mpi().Comm_size, comm));
  check(mpi().Allgather(&node_key, 1, mpi().int64, keys.data(), 1, mpi().int64, comm));
  return Layout(keys);
}

RankMap gather_rank_map(MPI_Comm comm, const Layout& layout, int rank) {
  utsname own{};
  uname(&own);
  constexpr int kNameBytes = sizeof own.nodename;
  RankMap rank_map;
  std::vector<int> counts;
  std::vector<int> places;
  for (int other = 0; other < layout.ranks(); ++other) {
    rank_map.node_of_rank.push_back(layout.node_of(other));
    counts.push_back(layout.local_rank_of(other) == 0 ? kNameBytes : 0);
    places.push_back(layout.node_of(other) * kNameBytes);
  }
  std::vector<std::array<char, kNameBytes>> names(layout.nodes());
  check(mpi().Allgatherv(&own.nodename[0], counts[rank], mpi().byte, names.data(), counts.data(),
                         places.data(), mpi().byte, comm));
  for (const auto& name : names) rank_map.hosts.emplace_back(name.data());
  return rank_map;
}

RankRecord constants_of_rank(const Settings& settings, const std::string& host, bool is_first_on_node,
                             std::span<const std::string_view> operations) {
  RankRecord record;
  record.settings = process_before_mpi().settings;
  record.facts = {{"host", host},
                  {"program", program_invocation_short_name},
                  {"mpi", MpiLibrary::find()->version()},
                  {"carpool", std::string(kVersion)},
                  {"policy", std::string(name_of(settings.policy))},
                  {"launcher", launcher_name()}};
  add_lasting_road_facts(record.facts);
  if (is_first_on_node) {
    record.facts["settings_left_behind"] = settings_left_behind(record.settings);
    record.facts["settings_unknown"] = settings_unknown_to_mpi(record.settings);
  }
  for (std::string_view name : operations) {
    if (name.ends_with("_c")) name.remove_suffix(2);
    record.operations.push_back(lower_case(name));
  }
  return record;
}

// Collective. Whether this rank's node has its file. The first node that has none gives the one warning.
bool create_node_files(MPI_Comm comm, const Commission& commission, const Layout& layout,
                       const RankMap& rank_map) {
  const int node = layout.node_of(commission.label.rank);
  std::string cause;
  try {
    if (commission.seat == 0)
      NodeFile::create(commission.file, layout.node_size(node), commission.label, rank_map);
  } catch (const Error& error) {
    cause = error.what();
  }
  std::vector<std::int64_t> has_failed(layout.nodes());
  has_failed[node] = cause.empty() ? 0 : 1;
  keep_greatest(comm, has_failed);
  if (!cause.empty() && std::find(has_failed.begin(), has_failed.end(), 1) - has_failed.begin() == node)
    warn_of_unwritable_profile(commission.file, cause);
  return has_failed[node] == 0;
}

void finish_at_finalize() {
  const auto finish = [](MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*extra*/) {
    finish_recording();
    return MPI_SUCCESS;
  };
  check(mpi().Comm_set_attr(mpi().comm_self, make_comm_key(never_copy<MPI_Comm>, finish).get(), nullptr));
}

void open_books(Commission commission, bool may_use_signals) {
  const ThreadIds now = thread_ids();
  const ThreadIds& before = process_before_mpi().threads;
  std::set_difference(now.begin(), now.end(), before.begin(), before.end(),
                      std::inserter(commission.threads_of_mpi, commission.threads_of_mpi.end()));
  commission.threads_of_mpi.erase(own_thread_id());
  const std::filesystem::path file = commission.file;
  RunClock::start(process_before_mpi().clock);
  auto* books = new Books;
  books->own_caller();
  try {
    watch_exit(*new Scribe(*books, std::move(commission)));
    if (may_use_signals) watch_signals();
    Books::open = books;
  } catch (const std::system_error& error) {
    warn_of_unwritable_profile(file, error.what());
  }
}

}  // namespace

void note_process_before_mpi() {
  if (!is_profile_wanted()) return;
  enable_signal_stacks();
  process_before_mpi();
}

void start_recording(MPI_Comm comm, std::span<const std::string_view> operations, bool may_use_signals) {
  static std::atomic<bool> has_started = false;
  Process* process = Process::running();
  if (process == nullptr || process->settings().profile.empty() || comm == mpi().comm_null) return;
  const std::shared_ptr<Context> context = process->contexts().of(comm);
  const bool is_whole_job = query<int>(mpi().Comm_size, comm) == process->world_size();
  if (!context || !context->all_record() || !is_whole_job || has_started.exchange(true)) return;

  MPI_Comm ours = context->private_comm();
  const int rank = context->rank();
  const LaunchName launch = agree_on_launch(ours);
  Layout layout = gather_layout(ours, process->node_key());
  const RankMap rank_map = gather_rank_map(ours, layout, rank);
  const int node = layout.node_of(rank);

  std::error_code no_directory;
  const auto directory =
      std::filesystem::current_path(no_directory) / process->settings().profile / launch.directory.data();
  const auto file_of = [&](int index) {
    return directory / formatted("{}-{}{}", index, for_file_name(rank_map.hosts[index]), kProfileExtension);
  };
  Commission commission{file_of(node),
                        file_of(0),
                        {launch.id, launch.started_at, 0, rank, static_cast<std::uint32_t>(layout.ranks())},
                        layout.local_rank_of(rank),
                        constants_of_rank(process->settings(), rank_map.hosts[node],
                                          layout.local_rank_of(rank) == 0, operations),
                        {},
                        process->settings().sampling && may_use_signals};
  commission.constants.status.node = node;
  if (!create_node_files(ours, commission, layout, rank_map)) return;

  Circle::open_all(ours, std::move(layout));
  Circle::of_comm(comm);
  if (comm == mpi().comm_world) finish_at_finalize();
  open_books(std::move(commission), may_use_signals);
}

void finish_recording() {
  if (Books::open.exchange(nullptr) == nullptr) return;
  record_ending(Ending::finalized, 0);
  stop_watching_signals();
  Circle::close_all();
}

}  // namespace carpool::runtime
