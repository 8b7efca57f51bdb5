#include "tool/render/log_chart.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tool/render/svg.h"

namespace carpool::tool {
namespace {

constexpr double kLogChartHeight = 280;

struct LogAxes {
  std::set<double> xs;
  double top = -HUGE_VAL;  // Powers of ten.
  double bottom = HUGE_VAL;

  double x_of(double x) const {
    return kLeft +
           kPlotWidth *
               (xs.size() > 1 ? std::log(x / *xs.begin()) / std::log(*xs.rbegin() / *xs.begin()) : 0.5);
  }
  double y_of(double y) const {
    return kTop + kLogChartHeight * std::min(1.0, (top - std::log10(std::max(y, 1e-300))) / (top - bottom));
  }
};

std::string line_svg(const LogChart::Line& line, const LogAxes& axes, const LogChart& chart) {
  constexpr std::size_t kMostDots = 100;
  std::string dots;
  std::string points;
  for (const auto& [x, y] : line.points) {
    points += formatted("{:.1f},{:.1f} ", axes.x_of(x), axes.y_of(y));
    if (!line.has_dots || line.points.size() > kMostDots) continue;
    dots += formatted(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="3.5"><title>{}: {}</title></circle>)",
                      line.style, axes.x_of(x), axes.y_of(y), chart.say_x(x), chart.say_y(y));
  }
  // One point of a level still shows as a line.
  if (!line.has_dots && line.points.size() == 1) {
    const auto [x, y] = *line.points.begin();
    points = formatted("{0:.1f},{2:.1f} {1:.1f},{2:.1f}", axes.x_of(x) - 30, axes.x_of(x) + 30, axes.y_of(y));
  }
  return formatted(R"(<polyline class="{}" points="{}"/>{})", line.style, points, dots);
}

}  // namespace

std::string LogChart::html() const {
  constexpr double kLabelWidth = 62;
  LogAxes axes;
  for (const Line& line : lines) {
    for (const auto& [x, y] : line.points) {
      axes.xs.insert(x);
      if (y <= 0) continue;
      axes.top = std::max(axes.top, std::floor(std::log10(y)) + 1);
      axes.bottom = std::min(axes.bottom, std::floor(std::log10(y)));
    }
  }
  if (axes.top < axes.bottom) return "";
  axes.bottom = std::max(axes.bottom, axes.top - most_decades);

  std::string content;
  for (auto power = static_cast<int>(axes.bottom); power <= axes.top; ++power)
    content += grid_line(axes.y_of(std::pow(10, power)), say_y(std::pow(10, power)));
  double free_from = 0;
  for (const double x : axes.xs) {
    if (axes.x_of(x) < free_from) continue;
    content += bottom_label(axes.x_of(x), kLogChartHeight, say_x(x));
    free_from = axes.x_of(x) + kLabelWidth;
  }
  std::string legend;
  for (const Line& line : lines) {
    content += line_svg(line, axes, *this);
    legend += formatted(R"(<span><i class="{}"></i>{}</span> )", line.style, escaped(line.name));
  }
  for (const auto& [x, y, text] : marks) {
    const bool is_at_the_top = axes.y_of(y) < kTop + 20;
    content +=
        formatted(R"(<circle class="mark" cx="{0:.1f}" cy="{1:.1f}" r="8"/>)"
                  R"(<text class="mark" x="{0:.1f}" y="{2:.1f}" text-anchor="middle">{3}</text>)",
                  axes.x_of(x), axes.y_of(y), axes.y_of(y) + (is_at_the_top ? 22 : -13), escaped(text));
  }
  return chart(label, kLogChartHeight, content) + R"(<p class="legend">)" + legend + "</p>";
}

}  // namespace carpool::tool
