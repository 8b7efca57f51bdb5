#pragma once

#include <gmock/gmock.h>

#include "support/model_job.h"
#include "support/scratch.h"
#include "tool/report/diagnosis.h"

namespace carpool::testing {

using namespace tool;

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline Report report_on(const std::vector<std::filesystem::path>& paths) {
  Symbols symbols;
  return diagnose(choose_profiles(paths).profiles, symbols, [](std::size_t /*done*/) {});
}

inline Report report_on_jobs(std::vector<ModelJob> jobs) {
  const ScratchDirectory scratch;
  std::vector<std::filesystem::path> paths;
  for (ModelJob& job : jobs) {
    job.launch = paths.size() + 1;
    job.write(paths.emplace_back(scratch.path() / std::to_string(job.launch)));
  }
  return report_on(paths);
}

inline std::vector<std::string> summaries_of(const Report& report) {
  std::vector<std::string> summaries;
  for (const Finding& finding : report.findings) summaries.push_back(finding.summary);
  return summaries;
}

inline std::vector<std::string> summaries_for(const ModelJob& job) {
  return summaries_of(report_on_jobs({job}));
}

inline Finding only_finding(const Report& report, FindingKind kind) {
  EXPECT_THAT(summaries_of(report), ::testing::SizeIs(1));
  EXPECT_EQ(name_of(report.findings.at(0).kind), name_of(kind));
  return report.findings.at(0);
}

inline Finding only_finding(const ModelJob& job, FindingKind kind) {
  return only_finding(report_on_jobs({job}), kind);
}

// Every rank solves for 0.1 s a step, and does this beside.
inline ModelJob job_with(const std::function<Work(int rank, int step)>& extra) {
  ModelJob job;
  job.work = [extra](int rank, int step) {
    return std::vector<Work>{{Function::solve, 0.1}, extra(rank, step)};
  };
  return job;
}

}  // namespace carpool::testing
