#include "tool/tune/metric.h"

#include <algorithm>
#include <regex>

#include "common/error.h"
#include "common/format.h"
#include "common/text.h"
#include "common/units.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

// std::regex takes stack for each letter that it matches.
constexpr std::size_t kLongestMetricLine = 2 * kKiB;

// Its group, else the number that the match ends with, else the word after the match.
OutputMetric::Found figure_of_match(const std::smatch& match) {
  const std::string rest = match.suffix();
  for (std::size_t group = 1; group < match.size(); ++group) {
    if (!match[group].matched) continue;
    return {std::string(trimmed(match.str(group))), std::string(match[group].second, match.suffix().second)};
  }
  const std::string whole = match.str();
  const std::string tail = whole.substr(whole.find_last_not_of("0123456789.") + 1);
  if (figure_in(tail) && !starts_with_any(rest, {":", "=", " =", " :"})) return {tail, rest};
  const std::string word = rest.substr(std::min(rest.find_first_not_of(" \t:="), rest.size()));
  const std::size_t end = std::min(
      word.size(), starts_with_digit(word) ? word.find_first_not_of("0123456789.eEdD+-") : word.find(' '));
  return {word.substr(0, end), word.substr(end)};
}

// At the start of the text: 1h 2m, 1m 2.35s, 1:02.35 or 1:02:03.
std::optional<double> clock_time_in(const std::string& text) {
  for (const char* form : {R"(^(?:(\d+) ?h ?)?(\d+) ?m(?:in)?(?![a-z]) ?(?:(\d[\d.]*) ?s)?)",
                           R"(^(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?))"}) {
    std::smatch parts;
    if (!std::regex_search(text, parts, std::regex(form))) continue;
    const auto part = [&](std::size_t index) { return figure_in(parts.str(index)).value_or(0); };
    return part(1) * 3600 + part(2) * 60 + part(3);
  }
  return std::nullopt;
}

// The digits of a figure that goes on after a comma. Only a decimal point shows what the comma is.
std::string without_separators(const OutputMetric::Found& found) {
  const std::string text = found.figure + found.rest;
  std::smatch whole;
  if (!std::regex_search(text, std::regex(R"(^\d+,\d)"))) return found.figure;
  if (!std::regex_search(text, whole, std::regex(R"(^\d{1,3}(,\d{3})+\.\d+)")))
    throw Error(
        formatted("--metric matches {}, whose comma may part thousands or decimals", quoted_briefly(text)));
  std::string digits = whole.str();
  std::erase(digits, ',');
  return digits;
}

// A unit that follows the figure overrides the option.
MetricUnit unit_after(std::string_view rest, MetricUnit given) {
  const std::string_view word = split(trimmed(rest), ' ').front();
  if (word == "ms") return MetricUnit::ms;
  if (word == "us") return MetricUnit::us;
  return word == "s" ? MetricUnit::s : given;
}

}  // namespace

OutputMetric::OutputMetric(const std::string& pattern, MetricUnit unit) : unit_(unit) {
  try {
    figure_of_ = [expression = std::regex(pattern)](const std::string& line) -> std::optional<Found> {
      std::smatch match;
      if (!std::regex_search(line, match, expression)) return std::nullopt;
      return figure_of_match(match);
    };
  } catch (const std::regex_error& error) {
    throw Error(formatted("{} is no regular expression: {}", quoted_briefly(pattern), error.what()));
  }
}

bool OutputMetric::matches(std::string_view line) const {
  return figure_of_(std::string(line.substr(0, kLongestMetricLine))).has_value();
}

std::string OutputMetric::without_figure(std::string_view line) const {
  std::string text(line.substr(0, kLongestMetricLine));
  const std::optional<Found> found = figure_of_(text);
  if (!found) return std::string(line);
  return text.replace(text.rfind(found->figure, text.size() - found->rest.size() - found->figure.size()),
                      found->figure.size(), " time ");
}

double OutputMetric::seconds_in(std::string_view output) const {
  const std::vector<std::string_view> lines = split(output, '\n');
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const std::optional<Found> found = figure_of_(std::string(line->substr(0, kLongestMetricLine)));
    if (!found) continue;
    const bool is_rate = unit_ == MetricUnit::rate;
    const std::optional<double> clock_time =
        is_rate ? std::nullopt : clock_time_in(found->figure + found->rest);
    if (clock_time > 0) return *clock_time;
    // Fortran writes 1.5D+01.
    std::string digits = lower_case(without_separators(*found));
    std::ranges::replace(digits, 'd', 'e');
    const std::optional<double> figure = figure_in(digits);
    if (!figure || *figure <= 0)
      throw Error(
          formatted("--metric matches {}, which is no number above zero", quoted_briefly(found->figure)));
    constexpr std::array kSeconds{1.0, 1e-3, 1e-6};
    return is_rate ? 1 / *figure
                   : *figure * kSeconds.at(static_cast<std::size_t>(unit_after(found->rest, unit_)));
  }
  throw Error("--metric matches no line of its output");
}

double parse_duration(std::string_view text) {
  const std::map<std::string, double> units{{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = figure_in(text.substr(0, digits));
  const auto unit = units.find(lower_case(trimmed(text.substr(digits))));
  if (!number || *number <= 0 || unit == units.end())
    throw Error(formatted("{} is not a time such as 90s, 10m or 2h", quoted_briefly(text)));
  return *number * unit->second;
}

}  // namespace carpool::tool
