// What `carpool bench` asks of the benchmark program. The tool parses the options before any rank starts MPI,
// and passes the request on as JSON.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "common/operation.h"

namespace carpool {

enum class Pattern : std::uint8_t { uniform, skewed, sparse };

constexpr std::array<std::string_view, 3> kPatternNames{"uniform", "skewed", "sparse"};

// What Carpool is compared with on a GPU. The last two copy to the host by hand, and the very last then uses
// Carpool.
enum class Baseline : std::uint8_t { mpi, copy_a_peer, copy_each_way };

constexpr std::array<std::string_view, 3> kBaselineNames{"mpi", "copy-a-peer", "copy-each-way"};

// What one row times: an operation, mostly by itself.
struct BenchCase {
  enum Setting : std::uint8_t {
    alone,
    in_a_round,  // After an Allreduce of one integer, and before a Barrier.
    on_a_new_communicator,
    after_a_split,
  };

  Operation operation{};
  Setting setting = alone;
  bool is_on_device = false;
  Baseline baseline = Baseline::mpi;

  std::string_view name() const {
    return std::array<std::string_view, 4>{name_of(operation), "round", "communicator", "split"}.at(setting);
  }
};

struct BenchRequest {
  std::vector<BenchCase> cases;
  std::vector<std::size_t> sizes;
  Pattern pattern{};
  int repeats = 0;
  bool forces_algorithms = false;
  bool json = false;
  // To write, in place of timing any case. It is an argument of its own, since a path need not be UTF-8.
  std::string machine_file;

  std::vector<std::size_t> sizes_of(BenchCase bench_case) const {
    return blocking_form(bench_case.operation) == Operation::barrier ? std::vector<std::size_t>{0} : sizes;
  }
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BenchCase, operation, setting, is_on_device, baseline)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BenchRequest, cases, sizes, pattern, repeats, forces_algorithms, json)

}  // namespace carpool
