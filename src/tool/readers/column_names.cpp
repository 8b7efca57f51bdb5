#include "tool/readers/column_names.h"

#include <algorithm>

#include "common/text.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

class Terms {
 public:
  explicit Terms(std::string_view text) : all_(terms_in(text)) {}

  bool include(std::initializer_list<std::string_view> wanted) const {
    return std::find_first_of(all_.begin(), all_.end(), wanted.begin(), wanted.end()) != all_.end();
  }
  bool are_only(std::initializer_list<std::string_view> wanted) const {
    return all_.size() == 1 && include(wanted);
  }
  // "16 nodes" is a run's name, and no column of node counts.
  bool include_a_number() const {
    return std::any_of(all_.begin(), all_.end(),
                       [](const std::string& term) { return starts_with_digit(term); });
  }

 private:
  std::vector<std::string> all_;
};

std::optional<GenericColumn::Role> role_of_count(const Terms& terms) {
  if (terms.include_a_number()) return std::nullopt;
  const bool has_nodes = terms.include({"nodes", "node", "nnodes", "hosts"});
  const bool has_ranks = terms.include({"ranks", "nranks", "procs", "nprocs", "processes", "processors", "np",
                                        "tasks", "ntasks", "cores", "gpus", "pes", "comm", "world"}) ||
                         terms.are_only({"p"});
  if (terms.include({"nodes", "hosts"}) && terms.include({"x", "\u00d7"})) return GenericColumn::layout;
  if (terms.include({"ppn"}) || (has_nodes && has_ranks)) return GenericColumn::ppn;
  if (has_ranks) return GenericColumn::ranks;
  return terms.include({"nodes", "nnodes", "hosts"}) ? std::optional(GenericColumn::nodes) : std::nullopt;
}

GenericColumn::Role role_of(const Terms& terms, std::optional<Dimension> dimension) {
  if (terms.include({"std", "stddev", "stdev", "sd", "variance", "ratio", "speedup", "efficiency", "overlap",
                     "floor", "iterations", "iters", "repetitions", "reps", "samples", "validation",
                     "timestamp", "date"}))
    return GenericColumn::ignored;
  if (dimension == Dimension::bandwidth) return GenericColumn::bandwidth;
  if ((terms.include({"messages", "msgs", "ops"}) && terms.include({"s", "sec"})) ||
      terms.include({"cycles", "ticks", "iops"}))
    return GenericColumn::ignored;
  if (terms.include({"bandwidth", "bw", "throughput", "busbw", "algbw"})) return GenericColumn::bandwidth;
  if (dimension == Dimension::time ||
      terms.include({"time", "latency", "lat", "runtime", "elapsed", "duration", "walltime"}))
    return GenericColumn::time;
  if (const auto count = role_of_count(terms)) return *count;
  if (terms.include(
          {"size", "sizes", "bytes", "nbytes", "length", "msgsize", "messagesize", "msglen", "blocksize"}) ||
      terms.are_only({"block", "blocks", "message"}))
    return GenericColumn::size;
  if (dimension == Dimension::bytes && terms.include({"block", "message", "msg"})) return GenericColumn::size;
  const bool is_a_serial_number = terms.are_only(
      {"id", "index", "no", "row", "iteration", "iter", "rep", "repeat", "trial", "count", "n"});
  return is_a_serial_number || terms.include({"unnamed"}) ? GenericColumn::ignored : GenericColumn::unnamed;
}

}  // namespace

GenericColumn::GenericColumn(std::string_view heading)
    : name(trimmed(heading)), unit(unit_mentioned_in(heading)) {
  const Terms terms(heading);
  const bool is_in_minutes = !unit && contains_any(lower_case(heading), {"time (min)", "time [min]"});
  if (is_in_minutes) unit = MeasureUnit{Dimension::time, 60};
  role = name.empty() || name == "#" ? ignored
                                     : role_of(terms, unit ? std::optional(unit->dimension) : std::nullopt);
  is_mean = terms.include({"avg", "mean", "average"});
  is_extreme = terms.include({"min", "minimum", "max", "maximum", "p50", "median", "p90", "p95", "p99"});
  is_extreme &= !is_in_minutes;
  counts_elements = terms.include({"elements", "count", "doubles", "floats", "ints", "words"});
  if (role != time && role != unnamed) return;
  const std::vector<std::string> words = terms_in(heading);
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (words[at].starts_with("node")) job.nodes = count_after(words[at - 1], "");
    if (starts_with_any(words[at], {"rank", "proc", "task"})) job.ranks = count_after(words[at - 1], "");
  }
  if (terms.include({"max", "maximum"})) role = slowest_rank;
  if (terms.include({"p50", "median"})) role = p50;
  if (terms.include({"p99"})) role = p99;
}

}  // namespace carpool::tool
