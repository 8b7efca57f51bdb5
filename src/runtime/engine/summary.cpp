#include "runtime/engine/summary.h"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/format.h"
#include "common/sys/checked_descriptor.h"
#include "common/sys/output_file.h"
#include "common/units.h"

namespace carpool::runtime {
namespace {

using Json = nlohmann::ordered_json;

// In the order of Fallback.
constexpr std::array kFallbackTexts{
    ReasonText{"single_copy_off",
               "single copy is switched off on some rank (CARPOOL_SINGLE_COPY), so its node "
               "pipes large blocks through the arena"},
    ReasonText{"single_copy_denied",
               "process_vm_readv is denied on some rank, so its node pipes large blocks "
               "through the arena"},
    ReasonText{"no_bulk_space",
               "/dev/shm was full, or other threads held the staging memory, so some blocks "
               "took a slower protocol"},
};

Json operation_json(std::string_view name, const Stats::Counts& counts) {
  Json operation{{"operation", name},
                 {"calls", counts.calls()},
                 {"accelerated", counts.accelerated()},
                 {"forwarded", counts.forwarded.load()},
                 {"bytes", Json::object()},
                 {"messages_to_other_nodes", counts.messages.load()},
                 {"seconds_saved", static_cast<double>(counts.nanoseconds_saved) * 1e-9},
                 {"passed_through", Json::array()}};
  for (std::size_t protocol = 0; protocol < kProtocolNames.size(); ++protocol) {
    operation["bytes"][std::string(kProtocolNames[protocol])] = counts.bytes_by_protocol[protocol].load();
  }
  for (std::size_t reason = 1; reason < kReasonTexts.size(); ++reason) {
    const std::uint64_t calls = counts.calls_by_reason[reason];
    const ReasonText& text = kReasonTexts[reason];
    if (calls > 0)
      operation["passed_through"].push_back({{"reason", text.key}, {"calls", calls}, {"why", text.words}});
  }
  return operation;
}

Json race_json(const Stats::TuningName& name, const Stats::Result& result) {
  const auto [operation, ranks, size] = name;
  const bool has_bundles = result.leaders > 0;
  return {{"operation", name_of(operation)},
          {"ranks", ranks},
          {"size", size > 0 ? Json(size) : Json()},
          {"winner", result.has_carpool_won ? "carpool" : "mpi"},
          {"bundle_limit", has_bundles ? Json(result.bundle_limit) : Json()},
          {"carriers", has_bundles ? Json(result.leaders) : Json()},
          {"mpi_seconds", result.mpi_seconds},
          {"carpool_seconds", result.carpool_seconds}};
}

Json summary_json(const Stats& stats, const Settings& settings, Reason reason_for_all) {
  Json summary{{"policy", name_of(settings.policy)},
               {"operations", Json::array()},
               {"races", Json::array()},
               {"detours", Json::array()}};
  for (std::size_t operation = 0; operation < kOperationNames.size(); ++operation) {
    const Stats::Counts& counts = stats.of(operation);
    if (counts.calls() > 0)
      summary["operations"].push_back(operation_json(kOperationNames[operation], counts));
  }
  double saved = 0;
  for (const Json& operation : summary["operations"]) saved += operation["seconds_saved"].get<double>();
  summary["seconds_saved"] = saved;
  summary["device_transfers"] = *stats.total("device_transfers");
  if (settings.verify)
    summary["verification"] = {{"verified", *stats.total("verified")},
                               {"differed", *stats.total("differed")}};
  if (reason_for_all != Reason::none)
    summary["stood_aside"] = {{"reason", text_of(reason_for_all).key},
                              {"why", text_of(reason_for_all).words}};
  for (const auto& [name, result] : stats.results()) summary["races"].push_back(race_json(name, result));
  for (std::size_t fallback = 0; fallback < kFallbackTexts.size(); ++fallback) {
    if (!stats.has_seen(static_cast<Fallback>(fallback))) continue;
    summary["detours"].push_back(
        {{"reason", kFallbackTexts[fallback].key}, {"why", kFallbackTexts[fallback].words}});
  }
  return summary;
}

std::string words(const Json& value) { return value.get<std::string>(); }
std::uint64_t number(const Json& value) { return value.get<std::uint64_t>(); }

std::string winner_text(const Json& race) {
  if (race["winner"] == "mpi") return "the MPI";
  if (race["carriers"].is_null()) return "Carpool";
  const std::uint64_t leaders = number(race["carriers"]);
  return formatted("Carpool: bundles up to {}, {} carrier{}", format_bytes(number(race["bundle_limit"])),
                   leaders, leaders == 1 ? "" : "s");
}

std::string races_text(const Json& summary, std::size_t width) {
  if (summary["races"].empty()) return "";
  constexpr std::string_view kColumns = "  {:<{}}{:>8}{:>13}{:>13}{:>13}  {}\n";
  std::string text = formatted(kColumns, "race", width, "ranks", "blocks up to", "MPI", "Carpool", "winner");
  for (const Json& race : summary["races"]) {
    text += formatted(kColumns, words(race["operation"]), width, number(race["ranks"]),
                      race["size"].is_null() ? "-" : format_bytes(number(race["size"])),
                      format_seconds(race["mpi_seconds"]), format_seconds(race["carpool_seconds"]),
                      winner_text(race));
  }
  const double saved = summary["seconds_saved"];
  return text + formatted("  By these times, Carpool {} about {}.\n", saved < 0 ? "lost" : "saved",
                          format_seconds(std::abs(saved)));
}

std::string summary_text(const Json& summary) {
  std::string text = formatted("Carpool summary (policy {}, as rank 0 saw it)\n", words(summary["policy"]));
  if (summary.contains("stood_aside"))
    return text +
           formatted("  Every call went to the MPI, because {}.\n", words(summary["stood_aside"]["why"]));
  if (summary["operations"].empty()) return text + "  The program made no call that Carpool serves.\n";

  std::size_t width = 15;
  for (const Json& operation : summary["operations"])
    width = std::max(width, words(operation["operation"]).size());
  text += formatted("  {:<{}}{:>8}{:>13}", "operation", width, "calls", "accelerated");
  for (const std::string_view protocol : kProtocolNames) text += formatted("{:>13}", protocol);
  std::string notes;
  for (const Json& operation : summary["operations"]) {
    const std::string name = words(operation["operation"]);
    text += formatted("\n  {:<{}}{:>8}{:>13}", name, width, number(operation["calls"]),
                      number(operation["accelerated"]));
    for (const Json& bytes : operation["bytes"]) text += formatted("{:>13}", format_bytes(number(bytes)));
    for (const Json& passed : operation["passed_through"]) {
      notes += formatted("  {}: {} went to the MPI, because {}.\n", name, number(passed["calls"]),
                         words(passed["why"]));
    }
  }
  for (const Json& fallback : summary["detours"]) notes += formatted("  Note: {}.\n", words(fallback["why"]));
  if (const std::uint64_t transfers = number(summary["device_transfers"]); transfers > 0)
    notes += formatted("  Transfers to and from GPU memory: {}.\n", transfers);
  return text + "\n" + notes + races_text(summary, width);
}

bool write_file(const std::string& path, const std::string& text) {
  try {
    check_output_file(path, {"a summary of Carpool's",
                             [](std::string_view start) { return start.starts_with("{\n  \"policy\""); }});
  } catch (const Error& error) {
    warn(formatted("cannot write the summary (CARPOOL_SUMMARY_JSON): {}", error.what()));
    return false;
  }
  const CheckedDescriptor file(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  const bool is_written = file && write(file.get(), text.data(), text.size()) == std::ssize(text);
  if (!is_written)
    warn(formatted("cannot write the summary to {} (CARPOOL_SUMMARY_JSON): {}", path, describe_errno()));
  return is_written;
}

}  // namespace

void give_summary(const Stats& stats, const Settings& settings, Reason reason_for_all) {
  const Json summary = summary_json(stats, settings, reason_for_all);
  const bool file_failed =
      !settings.summary_json.empty() && !write_file(settings.summary_json, summary.dump(2) + "\n");
  // Standard output is the program's own.
  if (settings.summary || file_failed) std::fputs(summary_text(summary).c_str(), stderr);
}

}  // namespace carpool::runtime
