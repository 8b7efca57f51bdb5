// What `carpool tune` is going to try, and what it found.
#pragma once

#include "tool/tune/process_runner.h"

namespace carpool::tool {

std::string tuning_plan_text(const TunedJob& job, const TuneOptions& options);
std::string dry_run_text(const TunedJob& job, const TuneOptions& options);
std::string dry_run_json(const TunedJob& job, const TuneOptions& options);

std::string as_text(const TunedJob& job, const SearchResult& result);
std::string as_json(const TunedJob& job, const SearchResult& result);

}  // namespace carpool::tool
