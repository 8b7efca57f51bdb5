#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace carpool::tool {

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
