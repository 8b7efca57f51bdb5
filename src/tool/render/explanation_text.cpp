#include "tool/render/curves.h"
#include "tool/render/formats.h"
#include "tool/render/plain_text.h"

namespace carpool::tool {

std::string as_text(const Explanation& explanation) {
  std::string out = explanation.findings.empty() ? no_findings_text(explanation) + '\n' : "";
  std::size_t number = 0;
  for (const Finding& finding : explanation.findings) out += finding_text(finding, ++number);
  for (const Curve& curve : explanation.curves)
    out +=
        '\n' + wrapped("", title_of(curve)) + table_text(points_table(curve, explanation.machine)).substr(1);
  if (const std::string key = key_to_tables(explanation); !key.empty()) out += '\n' + wrapped("", key);
  if (!explanation.parsed.assumptions.empty()) out += "\nAssumptions:\n";
  for (const std::string& assumption : explanation.parsed.assumptions) out += wrapped("  - ", assumption);
  return out;
}

}  // namespace carpool::tool
