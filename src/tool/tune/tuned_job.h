// What to try on one command, and how to start it so that a change reaches every rank.
#pragma once

#include "tool/tune/candidates.h"
#include "tool/tune/supervisor.h"

namespace carpool::tool {

struct TuningHost {
  Environment environment;
  std::span<const BackEnd> back_ends;
  std::string library;  // The path of libcarpool.so.
  bool has_slingshot = false;
  bool may_reorder_sums = false;
};

class TunedJob {
 public:
  TunedJob(JobCommand command, MpiInUse mpi, TuningHost host, std::vector<TuneCandidate> candidates);

  const JobCommand& command() const { return command_; }
  const MpiInUse& mpi() const { return mpi_; }
  // The environment, under the settings on the command line.
  const Environment& in_effect() const { return in_effect_; }
  const std::vector<TuneCandidate>& candidates() const { return candidates_; }
  // What the user should know before the first run.
  const std::vector<std::string>& notes() const { return notes_; }

  Invocation invocation(const Environment& changes) const;

  // Whether these hold a candidate that changes the last bits of sums.
  bool reorders_sums(const Environment& changes) const;
  // Whether a line of the command's own output shows a setting that these change.
  bool echoes_a_setting(std::string_view line, const Environment& changes) const;
  // Where Carpool writes its summary, which is no result of the job's. Empty if it writes none.
  std::filesystem::path summary_file() const;

 private:
  std::vector<JobScript> with_command(std::vector<JobScript> scripts) const;
  std::set<std::string> find_traits(const std::vector<JobScript>& scripts);
  void choose_candidates(const std::vector<JobScript>& scripts);
  void note_overriding_settings(const std::vector<JobScript>& scripts);
  Environment with_slurms_list(Environment changes) const;
  std::vector<std::string> names_to_forward(const Environment& changes) const;

  JobCommand command_;
  MpiInUse mpi_;
  TuningHost host_;
  Environment in_effect_;
  std::vector<TuneCandidate> candidates_;
  std::vector<std::string> notes_;
};

}  // namespace carpool::tool
