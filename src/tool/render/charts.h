// The pictures of the HTML page. The size of each is bounded, whatever the size of the job.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tool/report/report.h"

namespace carpool::tool {

std::string heat_map(const RunView& run);
std::string step_chart(const RunView& run);

// Frames with a name in `highlighted` stand out.
std::string flame_graph(const FoldedStacks& stacks, const std::vector<std::string>& highlighted);

// Lines on two logarithmic axes, with a legend.
struct LogChart {
  struct Line {
    std::string name;
    std::string style;  // A class of the page.
    std::multimap<double, double> points{};
    bool has_dots = true;
  };
  struct Mark {
    double x;
    double y;
    std::string text;
  };

  std::string label;
  std::function<std::string(double)> say_x;
  std::function<std::string(double)> say_y;
  int most_decades = 12;  // What is lower lies on the bottom edge.
  std::vector<Line> lines{};
  std::vector<Mark> marks{};

  // Empty if no point is above zero.
  std::string html() const;
};

}  // namespace carpool::tool
