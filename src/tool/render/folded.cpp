
#include <algorithm>
#include <cmath>

#include "common/format.h"
#include "common/quoting.h"
#include "tool/render/formats.h"

namespace carpool::tool {

std::string as_folded_stacks(const Report& report) {
  std::string lines;
  for (std::size_t run = 0; run < report.runs.size(); ++run) {
    for (const auto& [stack, seconds] : report.runs[run].stacks) {
      std::vector<std::string> names;
      if (report.runs.size() > 1) names.push_back(formatted("[run {}]", run + 1));
      for (const std::string& function : stack) {
        std::string& name = names.emplace_back(printable(function));
        std::ranges::replace(name, ';', ',');
      }
      lines += formatted("{} {}\n", fmt::join(names, ";"), std::llround(seconds * 1e6));
    }
  }
  return lines;
}

}  // namespace carpool::tool
