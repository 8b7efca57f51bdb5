#include "tool/tune/job_results.h"

#include <gmock/gmock.h>

namespace carpool {

using namespace tool;
namespace {

// What a third run has otherwise than two runs of the command itself.
std::string difference_after(const std::array<std::string, 3>& outputs, bool compares_figures = true) {
  std::array<JobResults, 3> runs;
  for (std::size_t run = 0; run < runs.size(); ++run)
    runs[run].add_text("it", outputs[run], [](std::string_view line) { return std::string(line); });
  runs[0].keep_common_with(runs[1]);
  return runs[0]
      .difference_in(runs[2], compares_figures, [](std::string_view) { return false; })
      .value_or("");
}

TEST(JobResults, DifferInAFigureAWordOrALostLine) {
  for (const auto& outputs : std::vector<std::array<std::string, 3>>{
           {"sum 42", "sum 42", "sum 41"},
           {"x 1.5e-3", "x 1.5e-3", "x -1.5e-3"},
           {"Verification = SUCCESSFUL", "Verification = SUCCESSFUL", "Verification = UNSUCCESSFUL"},
           {"step 1\nstep 2", "step 1\nstep 2", "step 1"},
           {"start\nTotal time 1.2", "start\nTotal time 1.3", "start"},
           {"checksum=7 time=1.2", "checksum=7 time=1.3", "checksum=8 time=0.5"},
           {"10 -6.7733681 0.51", "10 -6.7733681 0.52", "10 -6.7733682 0.3"}})
    EXPECT_NE(difference_after(outputs), "") << outputs[2];
}

TEST(JobResults, AreTheSameWhateverTheTimesTheOrderAndTheMpisNotices) {
  const std::string rule(74, '-');
  const std::string notice = rule + "\nNo device was found\n" + rule + "\nsum 1";
  for (const auto& outputs : std::vector<std::array<std::string, 3>>{
           {"Time = 0.52", "Time = 0.52", "Time = 0.31"},
           {"solved in 1m 2s", "solved in 1m 2s", "solved in 980 ms"},
           {"Tue Dec 29 23:59:01", "Tue Dec 29 23:59:01", "Wed Dec 30 00:00:02"},
           {"Gflop/s 9.871709", "Gflop/s 9.871709", "Gflop/s 10.12345"},
           {"8 0.35", "8 0.35", "8 0.21"},
           {"Comm | 0.00 | 0.51", "Comm | 0.00 | 0.52", "Comm | 0.01 | 0.2"},
           {"rank 0: a 5\nrank 1: a 6", "rank 0: a 5\nrank 1: a 6", "rank 1: a 6\nrank 0: a 5\nmore"},
           {"pid 100", "pid 200", "pid 300"},
           {"UCX WARN no device", "UCX WARN no device", ""},
           {notice, notice, "sum 1"}})
    EXPECT_EQ(difference_after(outputs), "") << outputs[2];
}

TEST(JobResults, OfReorderedSumsNeedOnlyBeThere) {
  EXPECT_EQ(difference_after({"sum 0.30000001", "sum 0.30000001", "sum 0.30000002"}, false), "");
  EXPECT_EQ(difference_after({"sum 0.30000001", "sum 0.30000001", "sum nan"}, false),
            "it lacks 'sum 0.30000001'");
}

}  // namespace
}  // namespace carpool
