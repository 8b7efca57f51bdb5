#pragma once

#include "tool/report/comparison.h"

namespace carpool::tool {

// Fills in the view and the sampled functions. `findings` are the run's own, whose slow steps it marks.
void add_overview(AnalysedRun& analysed, CodeIndex& code, const Findings& findings);

}  // namespace carpool::tool
