// One reader for each tool, in a file of its name.
#pragma once

#include <memory>

#include "tool/readers/harvest.h"

namespace carpool::tool {

std::unique_ptr<ToolReader> make_osu_reader(Harvest& harvest);
std::unique_ptr<ToolReader> make_imb_reader(Harvest& harvest);
std::unique_ptr<ToolReader> make_npb_reader(Harvest& harvest);
std::unique_ptr<ToolReader> make_ior_reader(Harvest& harvest);
std::unique_ptr<ToolReader> make_nccl_reader(Harvest& harvest);
std::unique_ptr<ToolReader> make_bench_text_reader(Harvest& harvest);
std::unique_ptr<ToolReader> make_bench_json_reader(Harvest& harvest);

}  // namespace carpool::tool
