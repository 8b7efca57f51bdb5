#pragma once

#include "tool/report/comparison.h"

namespace carpool::tool {

// What a reader should know about a run, and is no finding. With binaries missing, that they lack names is
// not news.
std::vector<std::string> notes_on(const AnalysedRun& analysed, bool has_all_binaries);

}  // namespace carpool::tool
