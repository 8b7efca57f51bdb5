// For the fuzzer and the property tests.
#pragma once

#include <cmath>
#include <stdexcept>

#include "support/pasted.h"
#include "tool/model/machine_file.h"
#include "tool/render/formats.h"

namespace carpool::testing {

using namespace tool;

// False if the text is refused with a cause. Throws anything else, and if a figure is no number.
inline bool explain_anything(const std::string& text) {
  static const Machine machine = find_machine("aurora");
  try {
    const Explanation explanation(read_pasted(text), machine);
    for (const Finding& finding : explanation.findings) {
      if (!std::isfinite(finding.ratio.value_or(1)) || std::isnan(finding.cost) || finding.summary.empty() ||
          finding.remedy.empty())
        throw std::logic_error("a bad finding: " + finding.summary);
    }
    return !as_text(explanation).empty() && !as_json(explanation).empty() && !as_html(explanation).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace carpool::testing
