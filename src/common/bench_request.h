// What `carpool bench` asks of the benchmark program. The tool checks the words before any rank starts MPI.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/operation.h"

namespace carpool {

enum class Pattern : std::uint8_t { uniform, skewed, sparse };

constexpr std::array<std::string_view, 3> kPatternNames{"uniform", "skewed", "sparse"};

// What Carpool is held against on a GPU. The last two copy to the host by hand, and the very last then uses
// Carpool.
enum class Baseline : std::uint8_t { mpi, copy_a_peer, copy_each_way };

constexpr std::array<std::string_view, 3> kBaselineNames{"mpi", "copy-a-peer", "copy-each-way"};

// What one row times: an operation, mostly by itself.
struct Job {
  enum Setting : std::uint8_t {
    alone,
    in_a_round,  // After an Allreduce of one integer, and before a Barrier.
    on_a_new_communicator,
  };

  std::string_view name;
  Operation operation;
  Setting setting = alone;
  bool is_on_device = false;
  Baseline baseline = Baseline::mpi;
};

struct BenchWords {
  std::string operations;
  std::string sizes = "8:64K";
  std::string pattern = "uniform";
  std::string repeats = "7";
  std::string format = "text";
  std::string machine_file{};
  std::string device = "none";
  std::string baseline = "mpi";
};

struct BenchRequest {
  std::vector<Job> jobs;
  std::vector<std::size_t> sizes;
  Pattern pattern{};
  int repeats = 0;
  bool json = false;
  std::string machine_file;  // To write, in place of timing any job.

  std::vector<std::size_t> sizes_of(Job job) const {
    return job.operation == Operation::barrier ? std::vector<std::size_t>{0} : sizes;
  }
};

// Throws Error.
BenchRequest parse_bench_request(const BenchWords& words);

}  // namespace carpool
