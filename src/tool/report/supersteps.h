// A superstep, as in BSP, is what a group of ranks does between two calls that synchronize them. Comparing
// its members needs no common clock: the shortest time in the closing call is about its true cost, and the
// rest is waiting.
#pragma once

#include <unordered_map>
#include <vector>

#include "tool/report/code_index.h"

namespace carpool::tool {

// One rank's part in a superstep.
struct RankTimes {
  int rank = 0;
  double end = 0;
  double closing_seconds = 0;  // In the call that ends the superstep.
  double seconds = 0;
  double outside_seconds = 0;
  double work_seconds = 0;
};

struct Superstep {
  void add(const RankTimes& part);

  double mean_closing_seconds() const { return sum.closing_seconds / count; }
  double mean_work_seconds() const { return sum.work_seconds / count; }

  // The mean over all members but the busiest.
  double of_others(double RankTimes::*field) const { return (sum.*field - busiest.*field) / (count - 1); }

  SiteId site = 0;
  std::uint32_t members = 0;
  std::uint32_t count = 0;
  double weight = 1;  // The supersteps of the whole job that it stands for.
  double shortest_closing_seconds = 0;
  RankTimes sum;
  RankTimes busiest;
};

// Joins the ranks' instances. Its memory is bounded as the recorder's is, by choosing fewer.
class InstanceJoiner {
 public:
  void add(int rank, const RankRecord& record, CodeIndex::Translator& translator);
  std::vector<Superstep> supersteps(std::size_t ranks_read) const;

 private:
  std::unordered_map<std::uint64_t, Superstep> supersteps_;
  std::uint32_t level_ = 0;
};

}  // namespace carpool::tool
