// Nested boxes, with the outermost function on top. The browser clips the names.

#include <algorithm>

#include "common/format.h"
#include "tool/findings/phrases.h"
#include "tool/render/page.h"

namespace carpool::tool {
namespace {

constexpr double kNarrowestFrame = 0.004;
constexpr std::size_t kDeepestFrame = 32;
constexpr std::size_t kMostFrames = 700;
constexpr std::size_t kLongestFrameName = 160;

struct Flames {
  const std::vector<std::string>& highlighted;
  double seconds;
  std::size_t frames = 0;

  const char* class_of(const std::string& name) const {
    if (contains(highlighted, name)) return "hot";
    return name.starts_with("MPI_") ? "mpi" : name.starts_with('[') ? "aside" : "own";
  }

  // The stacks are sorted, so those that share a frame at this depth stand together.
  // NOLINTNEXTLINE(misc-no-recursion): to a bounded depth
  std::string row(FoldedStacks::const_iterator first, FoldedStacks::const_iterator end, std::size_t depth,
                  double parent_seconds) {
    std::string html;
    if (first != end && first->first.size() == depth) ++first;
    for (auto after = first; first != end && depth < kDeepestFrame; first = after) {
      const std::string& name = first->first[depth];
      double own = 0;
      for (; after != end && after->first[depth] == name; ++after) own += after->second;
      if (own < kNarrowestFrame * seconds || ++frames > kMostFrames) continue;
      const std::string shown = escaped(name.substr(0, kLongestFrameName));
      html += formatted(
          R"html(<div style="width:{:.2f}%"><b class="{}" title="{}: {} a rank ({})">{}</b><div class="calls">{}</div></div>)html",
          100 * own / parent_seconds, class_of(name), shown, say_seconds(own), say_percent(own / seconds),
          shown, row(first, after, depth + 1, own));
    }
    return html;
  }
};

}  // namespace

std::string flame_graph(const FoldedStacks& stacks, const std::vector<std::string>& highlighted) {
  const double seconds = sum_of(stacks, &FoldedStacks::value_type::second);
  if (seconds <= 0) return "<p>No stacks were sampled.</p>";
  return R"(<div class="flames calls">)" +
         Flames{highlighted, seconds}.row(stacks.begin(), stacks.end(), 0, seconds) + "</div>";
}

}  // namespace carpool::tool
