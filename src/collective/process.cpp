#include "collective/process.h"

#include <algorithm>
#include <filesystem>

#include "collective/communicator.h"
#include "collective/summary.h"
#include "node/identity.h"

namespace carpool {
namespace {

// Each party holds one of the MPI's communicators, of which MPICH has only 2,046.
constexpr std::size_t kMostParties = 16;

}  // namespace

Process::Process(int world_rank, bool was_spawned)
    : reading_(read_settings_from_environment()),
      world_rank_(world_rank),
      speaks_for_job_(world_rank == 0 && !was_spawned),
      premises_(reading_.settings, segments_) {
  if (!speaks_for_job_) return;
  for (const std::string& warning : reading_.warnings) warn(warning);
  // The program may change its directory before the end.
  std::string& path = reading_.settings.summary_json;
  std::error_code no_directory;
  if (!path.empty()) path = std::filesystem::current_path(no_directory) / path;
}

Process& Process::open(int world_rank, bool was_spawned) {
  static Process& process = *new Process(world_rank, was_spawned);
  const std::lock_guard lock(process.mutex_);
  if (process.openings_++ == 0) {
    process.datatypes_ = std::make_unique<Datatypes>();
    process.communicator_key_ = Communicator::make_key();
    running_process = &process;
  }
  return process;
}

void Process::close() {
  const std::vector<std::shared_ptr<Party>> parties = live_parties();
  const std::lock_guard lock(mutex_);
  if (--openings_ > 0) return;
  running_process = nullptr;
  for (const auto& party : parties) party->disband();
  parties_.clear();
  Communicator::forget_lookups();
  communicator_key_ = {};
  datatypes_.reset();
  if (speaks_for_job_) give_summary(tally_, settings());
}

std::vector<std::shared_ptr<Party>> Process::live_parties() {
  const std::lock_guard lock(mutex_);
  std::erase_if(parties_, [](const std::weak_ptr<Party>& party) { return party.expired(); });
  std::vector<std::shared_ptr<Party>> live;
  for (const auto& party : parties_) {
    if (auto held = party.lock(); held) live.push_back(std::move(held));
  }
  return live;
}

std::shared_ptr<Party> Process::found_party(MPI_Comm root) {
  auto party = std::make_shared<Party>(root, reading_, live_parties().size() >= kMostParties);
  if (party->was_declined()) return nullptr;
  const std::lock_guard lock(mutex_);
  parties_.push_back(party);
  return party;
}

std::shared_ptr<Party> Process::any_party() {
  const std::vector<std::shared_ptr<Party>> parties = live_parties();
  return parties.empty() ? nullptr : parties.front();
}

// A party that includes every member is known to every member, and its key is the same for all.
std::variant<std::shared_ptr<Party>, Reason> Process::party_for(MPI_Comm comm) {
  std::vector<std::shared_ptr<Party>> parties = live_parties();
  std::sort(parties.begin(), parties.end(),
            [](const auto& one, const auto& other) { return one->key() < other->key(); });
  Reason reason = Reason::outsiders;
  for (const auto& party : parties) {
    if (!party->admits() || !party->includes_all_of(comm)) continue;
    if (party->has_agreed()) return party;
    reason = Reason::settings;
  }
  return reason;
}

std::uint64_t Process::node_key() const { return carpool::node_key(settings().pretend_node_of(world_rank_)); }

std::optional<std::uint64_t> Process::count(std::string_view name) {
  if (name == "shared_cores") return premises_.cores().shared() ? 1 : 0;
  return tally_.total(name);
}

}  // namespace carpool
