// A job worked out on paper and booked through the recorder's own ledgers. It has no noise, so a test can
// hold a finding to its exact threshold, and any size.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "common/profile_format/records.h"

namespace carpool::testing {

enum class Function : std::uint8_t { main, solve, refine_mesh, map_tasks, reduce };

struct Work {
  Function function;
  double seconds;
  ThreadRole thread = ThreadRole::caller;  // The calling thread sleeps while another works.
  std::uint16_t loop_nanoseconds = 400;
};

// In each step every rank works, and then all meet in `calls_a_site` calls at each of `sites` sites.
struct ModelJob {
  int ranks = 4;
  int ranks_a_node = 4;
  int steps = 100;
  int sites = 1;
  int calls_a_site = 1;
  double call_seconds = 1e-5;
  std::uint64_t bytes = 8;
  CallKind kind = CallKind::collective;
  std::uint64_t launch = 1;

  // Ranks of one kind behave alike. By default each is its own.
  int kinds = 0;
  std::function<int(int rank)> kind_of = [](int rank) { return rank; };
  std::function<std::vector<Work>(int kind, int step)> work = [](int, int) {
    return std::vector<Work>{{Function::solve, 0.1}};
  };
  std::function<void(int rank, RankRecord& record)> adjust = [](int, RankRecord&) {};

  RankRecord record_of_kind(int own_kind) const;

  // The nodes' files, and one that names the model's functions.
  void write(const std::filesystem::path& directory) const;
};

}  // namespace carpool::testing
