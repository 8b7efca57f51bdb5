#include "tool/tune/job_results.h"

#include <fstream>

#include "common/format.h"
#include "common/hash.h"
#include "common/text.h"
#include "common/units.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

// Results come last. Any more would only cost memory.
constexpr std::size_t kMostLinesCompared = 20'000;
constexpr std::size_t kLargestTextCompared = 4 * kMiB;
// Times are commonly printed to a microsecond or less finely, and scatter by a part in a thousand or more.
constexpr std::size_t kDigitsOfAPreciseFigure = 7;

// A figure before the term does not count, as in 0.52s.
bool has_term_among(std::vector<std::string> terms, std::string_view list) {
  for (std::string& term : terms) term.erase(0, term.find_first_not_of("0123456789"));
  return has_any_of(terms, list);
}

// What the MPI and its libraries say depends on the settings.
bool is_about_the_mpi(const std::vector<std::string>& terms) {
  return has_term_among(terms,
                        "warn warning ucx ucc libfabric ofi mca pml btl pmix hydra srun carpool startup");
}

// The line of dashes above and below each of Open MPI's notices.
bool is_rule_of_a_notice(std::string_view line) {
  constexpr std::size_t kDashes = 74;
  return line.size() == kDashes && line.find_first_not_of('-') == std::string_view::npos;
}

// A better setting is meant to change these figures.
bool is_about_speed(std::string_view line, const std::vector<std::string>& terms) {
  for (std::size_t colon = 0; (colon = line.find(':', colon + 1)) != std::string_view::npos;) {
    if (is_digit(line[colon - 1]) && starts_with_digit(line.substr(colon + 1))) return true;
  }
  return contains_any(lower_case(line),
                      {"time", "timing", "elapsed", "wall", "cpu", "second", "flop", "bandwidth", "latency",
                       "speed", "perf", "throughput", "memory", "duration", "/day", "%"}) ||
         has_term_among(terms,
                        "took s ms us ns sec secs usec msec minutes hours rate date kb mb gb kib mib gib");
}

// Takes the number at the start off the text, with its sign and exponent. Empty if there is none.
std::string_view take_figure(std::string_view& text) {
  const auto end_of_digits = [&](std::size_t from) {
    if (from < text.size() && (text[from] == '-' || text[from] == '+')) ++from;
    const bool starts = starts_with_digit(text.substr(from));
    return starts ? std::min(text.find_first_not_of("0123456789.", from), text.size()) : 0;
  };
  std::size_t end = end_of_digits(0);
  if (end > 0 && end < text.size() && has("eEdD", text.substr(end, 1)))
    end = std::max(end, end_of_digits(end + 1));
  const std::string_view figure = text.substr(0, end);
  text.remove_prefix(end);
  return figure;
}

bool is_precise_figure(std::string_view figure) {
  figure = figure.substr(0, figure.find_first_of("eEdD"));
  const std::size_t first = figure.find_first_of("123456789");
  if (first == std::string_view::npos || !has(figure, ".")) return false;
  const std::string_view digits = figure.substr(first, figure.find_last_of("123456789") + 1 - first);
  return digits.size() - (has(digits, ".") ? 1 : 0) >= kDigitsOfAPreciseFigure;
}

// As in "checksum = ", with the blanks taken out.
bool names_a_result(std::string_view before) {
  constexpr std::size_t kLongestName = 16;
  before = before.substr(0, before.find_last_not_of("=:") + 1);
  const std::string name = lower_case(before.substr(before.size() - std::min(before.size(), kLongestName)));
  const Cells endings = words_in("result answer checksum hash energy residual norm error errors");
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

// Units and the names of days come and go with the figures, and are all short.
std::string long_words_in(std::string_view line) {
  std::string words = "~";
  for (const std::string& term : terms_in(line)) {
    if (term.size() > 3 && std::ranges::none_of(term, is_digit)) words += term + ' ';
  }
  return words;
}

}  // namespace

void JobResults::add_line(const std::string& source, std::string_view line) {
  const std::vector<std::string> terms = terms_in(line);
  if (terms.empty() || is_about_the_mpi(terms)) return;
  // A rate has many digits too, and repeats them if it comes from a coarse clock.
  const bool names_speed = is_about_speed(line, terms);
  std::string words;
  std::vector<std::pair<std::string_view, bool>> figures;  // Each with whether it is surely a result.
  for (std::string_view rest = line; !rest.empty();) {
    if (const std::string_view figure = take_figure(rest); !figure.empty()) {
      figures.emplace_back(figure, (is_precise_figure(figure) && !names_speed) || names_a_result(words));
      words += '#';
      continue;
    }
    if (rest.front() != ' ' && rest.front() != '\t') words += rest.front();
    rest.remove_prefix(1);
  }
  // A benchmark's row is a size and a time.
  const bool is_of_speed = names_speed || ((words == "#" || words == "##") && has(line, "."));
  if (is_of_speed) {
    words = long_words_in(line);
    std::erase_if(figures, [](const auto& figure) { return !figure.second; });
  }
  LineGroup& group = groups_[{source, words}];
  group.example = line;
  // A job may report its progress by the clock.
  group.lines = is_of_speed ? std::nullopt : std::optional(group.lines.value_or(0) + 1);
  group.columns.resize(std::max(group.columns.size(), figures.size()));
  for (std::size_t column = 0; column < figures.size(); ++column) {
    group.columns[column].hash += hash_bytes(figures[column].first);
    group.columns[column].is_result |= figures[column].second;
  }
}

void JobResults::add_text(const std::string& source, std::string_view text, const Filter& filter) {
  constexpr std::size_t kLongestNotice = 40;
  const Cells lines = split(text, '\n');
  std::size_t taken = 0;
  for (auto line = lines.rbegin(); line != lines.rend() && taken < kMostLinesCompared; ++line) {
    if (is_rule_of_a_notice(*line)) {
      const auto limit = line + std::min<std::ptrdiff_t>(kLongestNotice, lines.rend() - line);
      const auto top = std::find_if(line + 1, limit, is_rule_of_a_notice);
      if (top != limit) line = top;
    } else {
      add_line(source, trimmed(filter(*line)));
      ++taken;
    }
  }
}

void JobResults::add_file(const std::filesystem::path& path, std::uintmax_t bytes, const Filter& filter) {
  std::ifstream file(path, std::ios::binary);
  std::string piece(std::min<std::uintmax_t>(bytes, kLargestTextCompared), '\0');
  const auto next = [&] {
    return std::string_view(piece.data(),
                            static_cast<std::size_t>(file.read(piece.data(), std::ssize(piece)).gcount()));
  };
  LineGroup& whole = groups_[{path, ""}];
  std::string_view content = next();
  if (bytes <= kLargestTextCompared && content.find('\0') == std::string_view::npos)
    return add_text(path, content, filter);
  std::uint64_t hash = 0;
  for (; !content.empty(); content = next()) hash = hash_bytes(content, hash);
  whole.lines = bytes;
  whole.columns = {{hash, true}};
}

void JobResults::add_files(const JobFiles& before, const JobFiles& after, const Filter& filter) {
  for (const auto& [path, state] : after) {
    const auto earlier = before.find(path);
    if ((earlier == before.end() || earlier->second != state) && !filter(path.native()).empty())
      add_file(path, state.bytes, filter);
  }
}

void JobResults::keep_common_with(const JobResults& other) {
  std::erase_if(groups_, [&](const auto& entry) { return !other.groups_.contains(entry.first); });
  for (auto& [key, group] : groups_) {
    const LineGroup& twin = other.groups_.at(key);
    if (group.lines != twin.lines) group.lines.reset();
    bool varies = false;
    for (std::size_t at = 0; at < group.columns.size(); ++at) {
      if (at < twin.columns.size() && group.columns[at].hash == twin.columns[at].hash) continue;
      group.columns[at].is_compared = false;
      varies = true;
    }
    // Beside a figure that varies, any other may have been equal by chance.
    for (Column& column : group.columns) column.is_compared &= !varies || column.is_result;
  }
}

std::optional<std::string> JobResults::difference_in(
    const JobResults& other, bool compares_figures,
    const std::function<bool(std::string_view)>& is_excused) const {
  for (const auto& [key, group] : groups_) {
    const auto& [source, words] = key;
    if (!words.empty() && is_excused(group.example)) continue;
    const auto twin = other.groups_.find(key);
    if (twin == other.groups_.end())
      return words.empty() ? "it did not write " + source
                           : formatted("{} lacks {}", source, quoted_line(group.example));
    if (!compares_figures) continue;
    bool is_same = !group.lines || group.lines == twin->second.lines;
    const std::vector<Column>& columns = twin->second.columns;
    for (std::size_t at = 0; at < group.columns.size(); ++at)
      is_same &= !group.columns[at].is_compared ||
                 (at < columns.size() && group.columns[at].hash == columns[at].hash);
    if (!is_same)
      return words.empty() ? source + " differs"
                           : formatted("{} differs in lines like {}", source, quoted_line(group.example));
  }
  return std::nullopt;
}

}  // namespace carpool::tool
