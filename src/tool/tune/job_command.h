// The command that is tuned, and the settings written in it, which override the environment.
#pragma once

#include <filesystem>

#include "tool/tune/environment.h"

namespace carpool::tool {

// Where a shell would find it, or in the working directory, where launchers also look.
std::optional<std::filesystem::path> find_program(const std::string& name, const Environment& environment);

// It stands for srun's --export, and overrides SLURM_EXPORT_ENV.
constexpr const char* kSrunExportList = "SRUN_EXPORT_ENV";

class JobCommand {
 public:
  explicit JobCommand(std::vector<std::string> args);

  const std::vector<std::string>& args() const { return args_; }
  // The arguments, with the text of a `sh -c` taken apart.
  std::vector<std::string> tokens() const;
  // The token that names mpiexec, srun or the like. Empty if there is none.
  std::string launcher() const;
  // As variables: OMPI_MCA_btl for --mca btl.
  Environment settings() const;

  bool runs_carpool() const;
  // Open MPI's -x.
  bool forwards_by_option() const;
  // An option that keeps the environment from the ranks, or nothing.
  std::string option_that_hides_environment() const;

  // With these values in place of those that it gives the same settings, and with -x for each of `forwarded`.
  std::vector<std::string> with(const Environment& changes, const std::vector<std::string>& forwarded) const;

 private:
  struct Span {
    std::size_t arg;
    std::size_t start;
    std::size_t length;
    bool is_shell_text;

    Span after(std::string_view prefix) const {
      return {arg, start + prefix.size(), length - prefix.size(), is_shell_text};
    }
  };
  struct WrittenSetting {
    std::string name;
    Span value;
    std::string prefix{};  // NAME=, where that is inside the same quotes.
  };

  std::string text_of(const Span& span) const;
  std::string token(std::size_t index) const;
  void tokenize(std::size_t arg);
  void read_assignments(const Span& span);
  void read_export_list();
  void read_policy_from(std::size_t index);
  void read_setting_at(std::size_t index);

  std::vector<std::string> args_;
  std::vector<Span> tokens_;
  std::vector<WrittenSetting> settings_;
  std::size_t launcher_ = 0;  // An index of `tokens_`, or their number.
};

// The shell scripts that the command names, each read as if it were the text of a `sh -c`.
struct JobScript {
  std::string name;
  JobCommand text;
};
std::vector<JobScript> scripts_of(const JobCommand& command, const Environment& environment);

}  // namespace carpool::tool
