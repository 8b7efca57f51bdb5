#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "bench/measure.h"
#include "bench/world.h"
#include "common/bench_request.h"

namespace carpool::bench {

struct Row {
  BenchCase bench_case;
  Pattern pattern;
  std::size_t size;
  std::optional<Measurement> measurement;  // None if the buffers did not fit.
};

// Rank 0's output. Rows appear as they are measured: on standard error when standard output is JSON.
class Results {
 public:
  Results(const World& world, const BenchRequest& request);

  void add(const Row& row);
  void finish(bool shared_cores) const;

 private:
  void show(const std::string& line) const;
  std::string json(bool shared_cores) const;

  const World& world_;
  const BenchRequest& request_;
  std::size_t rows_wanted_ = 0;
  std::vector<Row> rows_;
};

}  // namespace carpool::bench
