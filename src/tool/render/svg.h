// The frame and the labels that all charts share.
#pragma once

#include <string>

#include "common/format.h"
#include "tool/render/markup.h"

namespace carpool::tool {

constexpr double kChartWidth = 960;
constexpr double kLeft = 84;
constexpr double kPlotWidth = kChartWidth - kLeft - 30;
constexpr double kTop = 10;
constexpr double kBelow = 26;

inline std::string chart(std::string_view label, double plot_height, const std::string& content) {
  return formatted(R"(<div class="wide"><svg role="img" aria-label="{}" viewBox="0 0 {} {}">{}</svg></div>)",
                   escaped(label), kChartWidth, kTop + plot_height + kBelow, content);
}

inline std::string left_label(double y, const std::string& text) {
  return formatted(R"(<text x="{}" y="{:.1f}" text-anchor="end" dy=".35em">{}</text>)", kLeft - 8, y,
                   escaped(text));
}

inline std::string bottom_label(double x, double plot_height, const std::string& text) {
  return formatted(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x, kTop + plot_height + 18,
                   escaped(text));
}

inline std::string grid_line(double y, const std::string& text) {
  return formatted(R"(<path class="grid" d="M{} {:.1f}h{}"/>)", kLeft, y, kPlotWidth) + left_label(y, text);
}

}  // namespace carpool::tool
