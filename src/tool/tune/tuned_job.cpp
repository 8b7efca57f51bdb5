#include "tool/tune/tuned_job.h"

#include "common/format.h"
#include "common/quoting.h"
#include "common/text.h"
#include "tool/findings/phrases.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

constexpr const char* kForwardingList = "OMPI_MCA_mca_base_env_list";

bool loads_carpool(const JobCommand& command) {
  return command.runs_carpool() || has(value_in(command.settings(), "LD_PRELOAD"), "libcarpool");
}

}  // namespace

TunedJob::TunedJob(JobCommand command, MpiInUse mpi, TuningHost host, std::vector<TuneCandidate> candidates)
    : command_(std::move(command)),
      mpi_(std::move(mpi)),
      host_(std::move(host)),
      in_effect_(overlaid(host_.environment, command_.settings())),
      candidates_(std::move(candidates)) {
  if (mpi_.is_guess)
    notes_.emplace_back(
        "Nothing in the command shows its MPI. Name it with --mpi, which lets Carpool be tried too.");
  const std::vector<JobScript> scripts = scripts_of(command_, host_.environment);
  for (const auto& [name, text] : with_command(scripts)) {
    const std::string option = text.option_that_hides_environment();
    const bool is_extended = option == "--export" && text.args() == command_.args() &&
                             command_.settings().contains(kSrunExportList);
    if (!option.empty() && !is_extended)
      notes_.push_back(option + " keeps the environment from the ranks, so candidates may have no effect.");
  }
  choose_candidates(scripts);
  note_overriding_settings(scripts);
}

std::vector<JobScript> TunedJob::with_command(std::vector<JobScript> scripts) const {
  scripts.push_back({"The command", command_});
  return scripts;
}

std::set<std::string> TunedJob::find_traits(const std::vector<JobScript>& scripts) {
  const bool is_on_slingshot = host_.has_slingshot || mpi_.family == MpiFamily::cray_mpich;
  std::set<std::string> traits{is_on_slingshot ? "slingshot" : "no-slingshot"};
  const bool is_loaded =
      loads_carpool(command_) || has(value_in(in_effect_, "LD_PRELOAD"), "libcarpool") ||
      std::ranges::any_of(scripts, [](const auto& script) { return loads_carpool(script.text); });
  if (is_loaded) {
    traits.emplace("carpool-loaded");
  } else if (back_end_for(mpi_.interface(), host_.back_ends) == nullptr) {
    notes_.push_back(
        formatted("Carpool itself is not tried, since it has no back end for {}.", mpi_.title()));
  } else if (host_.library.find_first_of(" :;") != std::string::npos) {
    notes_.emplace_back("Carpool itself is not tried, since LD_PRELOAD cannot hold its path.");
  } else if (!mpi_.is_guess) {
    traits.emplace("carpool-fits");
  }
  return traits;
}

void TunedJob::choose_candidates(const std::vector<JobScript>& scripts) {
  const std::set<std::string> traits = find_traits(scripts);
  std::erase_if(candidates_, [&](const TuneCandidate& candidate) { return !candidate.suits(mpi_, traits); });
  if (!host_.may_reorder_sums && std::erase_if(candidates_, std::mem_fn(&TuneCandidate::reorders_sums)) > 0)
    notes_.emplace_back(
        "Algorithms that change the last bits of floating-point sums are tried only with --reorder-sums.");
  // A preload joins those that are there, and comes last as under `carpool run`.
  const std::string preloaded = value_in(in_effect_, "LD_PRELOAD");
  for (TuneCandidate& candidate : candidates_) {
    const auto preload = candidate.set.find("LD_PRELOAD");
    if (preload == candidate.set.end()) continue;
    if (preload->second == "libcarpool.so") preload->second = host_.library;
    if (!preloaded.empty()) preload->second.insert(0, preloaded + ":");
  }
  // Open MPI 4 refuses a list beside -x, and we cannot add a -x to a launcher that we do not see.
  for (const auto& [name, text] : with_command(scripts)) {
    if (mpi_.family != MpiFamily::openmpi4 || !command_.launcher().empty() || !text.forwards_by_option())
      continue;
    const auto needs_list = [&](const TuneCandidate& candidate) {
      return !names_to_forward(candidate.changes_to(in_effect_)).empty();
    };
    if (std::erase_if(candidates_, needs_list) > 0) {
      notes_.push_back(
          formatted("{} uses -x, so only OMPI_MCA_ settings are tried. For the rest, tune its "
                    "mpiexec command itself.",
                    name));
    }
  }
}

void TunedJob::note_overriding_settings(const std::vector<JobScript>& scripts) {
  const auto overridden_in = [&](const JobCommand& text) {
    std::vector<std::string> found;
    for (const auto& setting : text.settings()) {
      const auto changes_it = [&](const TuneCandidate& candidate) {
        return candidate.changes_to(overlaid(in_effect_, {setting})).contains(setting.first);
      };
      // As in NAME=${NAME:-default}.
      const bool defers = has(setting.second, "$") && has(setting.second, setting.first);
      if (!defers && std::ranges::any_of(candidates_, changes_it))
        found.push_back(say_setting(setting.first, setting.second));
    }
    return say_list(found);
  };
  if (const std::string settings = overridden_in(command_); !settings.empty()) {
    notes_.push_back(formatted(
        "The command line sets {}, which outranks the environment, so candidates change it there too.",
        settings));
  }
  for (const auto& [name, text] : scripts) {
    if (const std::string settings = overridden_in(text); !settings.empty()) {
      notes_.push_back(
          formatted("{} sets {}, which outranks the environment, so no candidate can change it. "
                    "Export it outside the script instead.",
                    name, settings));
    }
  }
}

// Open MPI's launcher gives other hosts only OMPI_ variables. Hydra, PALS and srun give them all.
std::vector<std::string> TunedJob::names_to_forward(const Environment& changes) const {
  if (!mpi_.is_open_mpi() || launcher_in(command_.launcher()).name == "srun") return {};
  std::vector<std::string> names;
  for (const auto& [name, value] : changes) {
    if (!name.starts_with("OMPI_")) names.push_back(name);
  }
  return names;
}

// Under sbatch --export=NONE, srun gives the ranks only the variables that its list names.
Environment TunedJob::with_slurms_list(Environment changes) const {
  const std::string variable = in_effect_.contains(kSrunExportList) ? kSrunExportList : "SLURM_EXPORT_ENV";
  std::string list = value_in(in_effect_, variable);
  const std::string lower = lower_case(list);
  const bool may_use_srun = command_.launcher().empty() || launcher_in(command_.launcher()).name == "srun";
  if (changes.empty() || !may_use_srun || list.empty() || has("," + lower + ",", ",all,")) return changes;
  if (lower == "none" || lower == "nil") list.clear();
  for (const auto& [name, value] : changes) list += list.empty() ? name : "," + name;
  changes[variable] = list;
  return changes;
}

bool TunedJob::reorders_sums(const Environment& changes) const {
  const Environment all = overlaid(in_effect_, changes);
  return std::ranges::any_of(candidates_, [&](const TuneCandidate& candidate) {
    return candidate.reorders_sums && !candidate.changes_to(in_effect_).empty() &&
           candidate.changes_to(all).empty();
  });
}

bool TunedJob::echoes_a_setting(std::string_view line, const Environment& changes) const {
  // A shorter value, such as 1, is in too many lines.
  constexpr std::size_t kShortestDistinctValue = 3;
  return std::ranges::any_of(changes, [&](const auto& change) {
    const std::string old = value_in(in_effect_, change.first);
    const bool is_distinct = old.size() >= kShortestDistinctValue && !figure_in(old);
    return has(line, change.first) || (is_distinct && has(line, old));
  });
}

std::filesystem::path TunedJob::summary_file() const {
  constexpr std::string_view kOption = "--summary-json";
  std::string path = value_in(in_effect_, "CARPOOL_SUMMARY_JSON");
  const std::vector<std::string> tokens = command_.tokens();
  for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (tokens[at].starts_with(kOption))
      path = tokens[at] == kOption ? tokens[at + 1] : tokens[at].substr(kOption.size() + 1);
  }
  std::error_code absent;
  const std::filesystem::path relative = std::filesystem::relative(path, absent);
  return relative.native().starts_with("..") ? canonical(relative, absent) : relative;
}

Invocation TunedJob::invocation(const Environment& changes) const {
  std::vector<std::string> names = names_to_forward(changes);
  if (!command_.launcher().empty() && command_.forwards_by_option() &&
      !in_effect_.contains(kForwardingList)) {
    const std::vector<std::string> tokens = command_.tokens();
    const auto is_forwarded = [&](const std::string& name) {
      const auto forwards_it = [&](const std::string& option, const std::string& value) {
        return option == "-x" && split(value, '=').front() == name;
      };
      return std::ranges::adjacent_find(tokens, forwards_it) != tokens.end();
    };
    std::erase_if(names, is_forwarded);
    return {command_.with(changes, names), changes};
  }
  Environment all = changes;
  const std::string given = value_in(in_effect_, std::string(kForwardingList) + "_delimiter");
  const char delimiter = given.empty() ? ';' : given.front();
  for (const std::string& name : names) {
    std::string& list = all.try_emplace(kForwardingList, value_in(in_effect_, kForwardingList)).first->second;
    list += list.empty() ? name : delimiter + name;
  }
  all = with_slurms_list(all);
  return {command_.with(all, {}), all};
}

}  // namespace carpool::tool
