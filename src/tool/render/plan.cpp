#include <cmath>

#include "common/units.h"
#include "tool/findings/phrases.h"
#include "tool/render/formats.h"
#include "tool/render/json_parts.h"
#include "tool/render/plain_text.h"

namespace carpool::tool {
namespace {

// A count, unless it is too large for one.
Json bytes_json(double bytes) {
  return bytes < 1e19 ? Json(static_cast<std::uint64_t>(std::round(bytes))) : Json(bytes);
}

std::string say_bytes(double bytes) {
  return say_rate(bytes, "B").substr(0, say_rate(bytes, "B").size() - 2);
}

std::string way_of(const Plan& plan) {
  if (plan.passes_through) return "Blocks so large go to the MPI.";
  if (plan.request.nodes == 1) return "On one node nothing crosses a network.";
  if (plan.carpool_seconds > plan.direct_seconds)
    return "The copies would cost more than they save, so a race should choose the MPI.";
  if (plan.carpool.is_forwarded) return "Carpool forwards these blocks by way of a third node.";
  return plan.carpool.is_bundled
             ? ""
             : "These blocks are not bundled: they are too large, or a node has one rank.";
}

}  // namespace

std::string as_text(const Plan& plan) {
  const auto& [operation, nodes, ppn, block_bytes, machine] = plan.request;
  TextTable table{{"", "direct", "Carpool", ""},
                  {"messages", say_count(static_cast<double>(plan.direct.messages)),
                   say_count(static_cast<double>(plan.carpool.messages)), ""},
                  {"bytes", say_bytes(plan.direct.bytes), say_bytes(plan.carpool.bytes), ""},
                  {"staging", "-", format_bytes(plan.carpool.staging_bytes),
                   "of at most " + format_bytes(plan.staging_limit)}};
  if (plan.estimate)
    table.push_back({"time", say_exact_seconds(plan.direct_seconds), say_exact_seconds(plan.carpool_seconds),
                     "modelled"});
  std::string out = wrapped(
      "",
      formatted("{}{} on {} x {} ranks. The busiest node sends to others:", say_operation(name_of(operation)),
                operation == Operation::barrier ? "" : " of " + format_bytes(block_bytes), nodes, ppn));
  std::string notes = is_all_to_all(operation) ? "Direct is one message a pair. "
                                               : "Direct is recursive doubling over all ranks. ";
  notes += way_of(plan).empty() ? "" : way_of(plan) + " ";
  notes += plan.estimate ? formatted("On {} the floor is {}, and {} binds a direct exchange.", machine->name,
                                     say_exact_seconds(plan.estimate->lower_bound_seconds),
                                     name_of(plan.estimate->bound))
                         : "With --machine there are times too.";
  return out + table_text(table) + '\n' + wrapped("", notes);
}

std::string as_json(const Plan& plan) {
  const auto& [operation, nodes, ppn, block_bytes, machine] = plan.request;
  const auto side = [&](const NodeCounts& counts, double seconds) {
    return Json{{"messages_per_node", counts.messages},
                {"bytes_per_node", bytes_json(counts.bytes)},
                {"seconds", plan.estimate ? Json(seconds) : Json()}};
  };
  Json json{{"operation", name_of(operation)},
            {"nodes", nodes},
            {"ppn", ppn},
            {"size", block_bytes},
            {"machine", machine ? Json(machine->name) : Json()},
            {"floor_seconds", plan.estimate ? Json(plan.estimate->lower_bound_seconds) : Json()},
            {"bound", plan.estimate ? Json(name_of(plan.estimate->bound)) : Json()},
            {"direct", side(plan.direct, plan.direct_seconds)},
            {"carpool", side(plan.carpool, plan.carpool_seconds)}};
  json["carpool"].update({{"staging_bytes_per_node", plan.carpool.staging_bytes},
                          {"staging_limit_per_node", plan.staging_limit},
                          {"bundled", plan.carpool.is_bundled},
                          {"forwarded", plan.carpool.is_forwarded}});
  return dumped(json, 2);
}

}  // namespace carpool::tool
