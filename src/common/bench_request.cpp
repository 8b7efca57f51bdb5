#include "common/bench_request.h"

#include <algorithm>

#include "common/error.h"
#include "common/format.h"
#include "common/text.h"
#include "common/units.h"

namespace carpool {
namespace {

std::vector<std::size_t> parse_sizes(std::string_view text) {
  std::vector<std::size_t> sizes;
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> ends = split(item, ':');
    const std::size_t first = parse_bytes_within(ends.front(), 1, kGiB);
    const std::size_t last = parse_bytes_within(ends.back(), 1, kGiB);
    if (ends.size() > 2 || first > last) throw Error(formatted("'{}' is not a range such as 8:64K", item));
    for (std::size_t size = first; size <= last; size *= 2) sizes.push_back(size);
  }
  return sizes;
}

Job parse_job(std::string_view name) {
  std::vector<Job> jobs;
  jobs.reserve(kOperationNames.size() + 2);
  for (const std::string_view known : kOperationNames)
    jobs.push_back({known, static_cast<Operation>(jobs.size())});
  jobs.push_back({"round", Operation::allgather, Job::in_a_round});
  jobs.push_back({"communicator", Operation::alltoall, Job::on_a_new_communicator});
  std::vector<std::string_view> names(jobs.size());
  std::transform(jobs.begin(), jobs.end(), names.begin(), [](const Job& job) { return job.name; });

  return jobs[parse_choice<std::size_t>(without_mpi_prefix(name), names)];
}

std::vector<Job> parse_jobs(std::string_view text, Pattern pattern) {
  if (text.empty()) text = pattern == Pattern::uniform ? "alltoall,alltoallv" : "alltoallv";
  std::vector<Job> jobs;
  for (const std::string_view name : split(text, ',')) jobs.push_back(parse_job(name));
  const auto takes_a_pattern = [](const Job& job) { return has_sizes_by_pair(job.operation); };
  if (pattern != Pattern::uniform && std::none_of(jobs.begin(), jobs.end(), takes_a_pattern))
    throw Error(
        formatted("{} has equal blocks, so the pattern needs alltoallv or alltoallw", jobs.front().name));
  return jobs;
}

void put_on_device(const BenchWords& words, std::vector<Job>& jobs) {
  constexpr std::array<std::string_view, 2> kDevices{"none", "cuda"};
  const bool is_on_device = with_context("--device", [&] { return parse_name(words.device, kDevices); }) > 0;
  const auto baseline =
      with_context("--baseline", [&] { return parse_choice<Baseline>(words.baseline, kBaselineNames); });
  if (baseline != Baseline::mpi && !is_on_device) throw Error("--baseline needs --device");
  for (Job& job : jobs) {
    if (is_on_device && !is_all_to_all(job.operation))
      throw Error(formatted("--device is for the all-to-all calls, and not {}", job.name));
    job.is_on_device = is_on_device;
    job.baseline = baseline;
  }
}

}  // namespace

BenchRequest parse_bench_request(const BenchWords& words) {
  BenchRequest request;
  request.pattern =
      with_context("--pattern", [&] { return parse_choice<Pattern>(words.pattern, kPatternNames); });
  request.jobs = with_context("OPERATION", [&] { return parse_jobs(words.operations, request.pattern); });
  put_on_device(words, request.jobs);
  request.sizes = with_context("--sizes", [&] { return parse_sizes(words.sizes); });
  request.repeats =
      with_context("--repeats", [&] { return static_cast<int>(parse_count_within(words.repeats, 1, 1000)); });
  request.json = words.format == "json";
  request.machine_file = words.machine_file;
  if (!words.machine_file.empty() && !words.operations.empty())
    throw Error("--write-machine takes no operations");
  return request;
}

}  // namespace carpool
