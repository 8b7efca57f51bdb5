#include "tool/render/charts.h"

#include <algorithm>
#include <cmath>

#include "common/format.h"
#include "tool/findings/phrases.h"
#include "tool/render/log_chart.h"
#include "tool/render/svg.h"
#include "tool/render/tables.h"

namespace carpool::tool {
namespace {

// 1, 2 or 5 times a power of ten, such that about so many fit.
double tick_for(double range, double count) {
  const double power = std::pow(10, std::floor(std::log10(range / count)));
  const double multiple = range / count / power;
  return power * (multiple > 5 ? 10 : multiple > 2 ? 5 : multiple > 1 ? 2 : 1);
}

}  // namespace

// One path for each shade, which keeps the page small.
std::string heat_map(const RunView& run) {
  constexpr int kShades = 6;
  constexpr std::size_t kMostRowLabels = 12;
  const auto shade_of = [](float share) {
    return share < 0 ? kShades : std::min(kShades - 1, static_cast<int>(share * kShades));
  };
  std::array<std::string, kShades + 1> paths;
  for (std::size_t row = 0; row < run.heat.size(); ++row) {
    const std::vector<float>& shares = run.heat[row].outside_share;
    for (std::size_t first = 0, end = 0; first < shares.size(); first = end) {
      while (end < shares.size() && shade_of(shares[end]) == shade_of(shares[first])) ++end;
      paths.at(shade_of(shares[first])) += formatted("M{} {}h{}v1H{}z", first, row, end - first, first);
    }
  }
  const auto rows = static_cast<double>(run.heat.size());
  const double height = std::clamp(rows * 20, 40.0, 384.0);
  std::string content =
      formatted(R"svg(<g shape-rendering="crispEdges" transform="translate({} {}) scale({} {})">)svg", kLeft,
                kTop, kPlotWidth / static_cast<double>(run.heat.front().outside_share.size()), height / rows);
  for (std::size_t shade = 0; shade < paths.size(); ++shade)
    content += formatted(R"(<path class="h{}" d="{}"/>)", shade, paths.at(shade));
  content += "</g>";
  for (std::size_t row = 0; row < run.heat.size();
       row += (run.heat.size() + kMostRowLabels - 1) / kMostRowLabels)
    content += left_label(kTop + (static_cast<double>(row) + 0.5) * height / rows,
                          "rank " + say_count(run.heat[row].ranks[0]));
  const double tick = tick_for(run.seconds, 8);
  for (int index = 0; index * tick <= run.seconds; ++index)
    content +=
        bottom_label(kLeft + index * tick / run.seconds * kPlotWidth, height, say_seconds(index * tick));
  return chart("Ranks against time", height, content);
}

// A bar stands for the slowest of its steps.
std::string step_chart(const RunView& run) {
  constexpr double kHeight = 150;
  constexpr std::size_t kMostBars = 400;
  const auto seconds_of = [](const StepView& step) {
    return step.seconds / static_cast<double>(step.numbers[1] - step.numbers[0] + 1);
  };
  const auto is_quicker = [&](const StepView& a, const StepView& b) { return seconds_of(a) < seconds_of(b); };
  const double longest = std::max(1e-9, seconds_of(*std::ranges::max_element(run.steps, is_quicker)));
  std::string content;
  const double tick = tick_for(longest, 4);
  for (int index = 0; index * tick <= longest; ++index)
    content += grid_line(kTop + kHeight * (1 - index * tick / longest), say_seconds(index * tick));

  const std::size_t a_bar = (run.steps.size() + kMostBars - 1) / kMostBars;
  const auto last_number = static_cast<double>(run.steps.back().numbers[1]);
  const auto x_of = [&](double number) { return kLeft + number / last_number * kPlotWidth; };
  for (std::size_t first = 0; first < run.steps.size(); first += a_bar) {
    const std::span some = std::span(run.steps).subspan(first, std::min(a_bar, run.steps.size() - first));
    const StepView& step = *std::ranges::max_element(some, is_quicker);
    const double x = x_of(static_cast<double>(some.front().numbers[0] - 1));
    const double width = x_of(static_cast<double>(some.back().numbers[1])) - x;
    const double height = kHeight * std::max(0.0, seconds_of(step)) / longest;
    content += formatted(
        R"(<rect class="{}" x="{:.2f}" y="{:.1f}" width="{:.2f}" height="{:.1f}"><title>Step {}: {}</title></rect>)",
        step.is_slow ? "slow" : "normal", x, kTop + kHeight - height, width > 5 ? width - 1.5 : width, height,
        say_ranges(std::span(&step.numbers, 1)), say_seconds(seconds_of(step)));
  }
  const double numbers = std::max(1.0, tick_for(last_number, 10));
  for (int index = 1; index * numbers <= last_number; ++index)
    content += bottom_label(x_of(index * numbers - 0.5), kHeight, say_count(index * numbers));
  return chart("The time of each step", kHeight, content);
}

std::string growth_chart(const Report& report) {
  constexpr std::size_t kMostCurves = 5;
  LogChart picture{"Seconds a rank against the rank count", say_count, say_seconds, 4};
  for (const Series& series : std::span(report.series).first(std::min(report.series.size(), kMostCurves))) {
    LogChart::Line& line =
        picture.lines.emplace_back(LogChart::Line{name_of(series), formatted("c{}", picture.lines.size())});
    for (std::size_t run = 0; run < report.runs.size(); ++run) {
      if (report.runs[run].has_finished) line.points.emplace(report.runs[run].ranks, series.seconds[run]);
    }
  }
  return picture.html();
}

}  // namespace carpool::tool
