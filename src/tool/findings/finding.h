// A finding says what happened, what it cost, how we know, and what to do.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace carpool::tool {

enum class FindingKind : std::uint8_t {
  late_rank,
  slow_steps,
  shared_cores,
  small_messages,
  transport,
  setting,
  hang,
  incomplete,
  growth,
  difference,
  cliff,
  verdict,
  tail,
};

constexpr std::string_view name_of(FindingKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"late-rank", "slow-steps", "shared-cores", "small-messages", "transport", "setting", "hang",
       "incomplete", "growth", "difference", "cliff", "verdict", "tail"});
  return kNames.at(static_cast<std::size_t>(kind));
}

// Users are promised every cause over 15% of a run and none under 5%. The middle leaves room for error both
// ways.
constexpr double kWorthReporting = 0.10;
constexpr double kNeverWorthReporting = 0.05;

struct StackLine {
  std::string function;  // Module and offset, where the name is not known.
  std::string file;
  int line = 0;
  std::string module;
  std::uint64_t offset = 0;

  bool is_nameless() const { return !module.empty() && function.starts_with(module + "+0x"); }
};

using StepRange = std::array<std::uint64_t, 2>;

// A power law's exponent, and its 95% interval.
struct Slope {
  double exponent = 0;
  std::array<double, 2> interval{};
};

// One site's, or one sampled function's, part in the gap between two runs.
struct GapPart {
  std::string function;
  std::string place;
  std::string operation;  // Empty for a sampled function.
  std::optional<std::uint64_t> size;
  std::string locality;
  double faster_seconds = 0;
  double slower_seconds = 0;
};

struct SettingChange {
  std::string name;
  std::optional<std::string> faster;
  std::optional<std::string> slower;
};

struct Judgement {
  std::string_view grade;
  std::string_view bound;
  double floor_seconds = 0;
  double reachable_seconds = 0;
};

struct Finding {
  FindingKind kind{};
  std::string summary{};
  std::vector<std::string> evidence{};
  std::string remedy{};
  bool is_only_a_note = false;
  double cost = 0;  // For the order. `seconds`, where that is known.

  std::optional<double> seconds{};
  std::optional<std::vector<int>> ranks{};
  std::vector<StackLine> stack{};  // The first is the finding's function.
  std::string operation{};
  std::string pattern{};  // Which sort of its kind, such as steady or rotating for late ranks.
  std::vector<StepRange> stretches{};
  std::optional<double> ratio{};
  std::optional<std::uint64_t> size{};
  std::optional<Slope> slope{};
  std::vector<GapPart> parts{};
  std::vector<SettingChange> settings{};
  std::vector<std::pair<std::uint64_t, double>> ratios{};  // By size.
  std::optional<Judgement> judgement{};
  std::optional<std::array<std::uint64_t, 2>> messages_per_node{};  // Without Carpool, and with it.
  std::vector<std::size_t> runs{};  // Those that show it, as indices into the runs or the tables.
};

using Findings = std::vector<Finding>;

}  // namespace carpool::tool
