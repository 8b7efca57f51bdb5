#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/operation.h"

namespace carpool {

enum class Policy : std::uint8_t { automatic, always, never };
enum class Cores : std::uint8_t { judged, shared, own };

// The table in settings.cpp gives each field its variable, default and meaning.
constexpr std::array<std::string_view, 3> kGpuFamilyNames{"cuda", "hip", "level-zero"};
using GpuFamilies = unsigned;  // A bit for each.

struct Settings {
  Policy policy{};
  bool summary{};
  std::string summary_json;
  std::string profile;
  bool reorder_sums{};
  bool verify{};
  bool trusts_progress{};
  bool sampling{};
  std::bitset<kOperationNames.size()> skipped;
  std::size_t staging_bytes{};
  std::size_t arena_limit{};
  std::size_t bundle_limit{};
  Policy forwarding{};
  std::uint64_t set_up_after{};
  std::size_t direct_in_flight{};
  bool single_copy{};
  GpuFamilies gpus{};
  Cores cores{};
  std::string arena_directory;
  std::chrono::seconds start_timeout{};
  std::chrono::seconds stall_warning{};
  std::vector<std::uint64_t> pretend_nodes;

  bool skips(Operation operation) const { return skipped[static_cast<std::size_t>(operation)]; }

  std::uint64_t pretend_node_of(int rank) const {
    return pretend_nodes.empty() ? 0 : pretend_nodes[static_cast<std::size_t>(rank) % pretend_nodes.size()];
  }
};

struct Setting {
  const char* variable;
  std::string_view default_text;
  std::string_view help;
  void (*store)(Settings&, std::string_view text);
  // Only for a setting that must be the same on all ranks.
  std::uint64_t (*uniform_value)(const Settings&) = nullptr;
};

std::span<const Setting> setting_table();
const Setting& setting_named(std::string_view variable);
Settings default_settings();
std::string_view name_of(Policy policy);

struct SettingsReading {
  Settings settings;                  // A setting with a bad value keeps its default.
  std::vector<std::string> errors;    // One message for each bad value.
  std::vector<std::string> warnings;  // One for each CARPOOL_ variable that is no setting.
};

SettingsReading read_settings_from_environment();
bool is_profile_wanted();

// Throws Error for a bad value.
Settings checked_settings_from_environment();

}  // namespace carpool
