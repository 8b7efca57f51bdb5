#include "common/plan/grid.h"

#include <algorithm>
#include <cmath>

#include "common/plan/work_cost.h"

namespace carpool {
namespace {

constexpr int kFewestNodesForGrid = 4;
// Forwarding synchronises all ranks, which a gain of a few microseconds would not make up for.
constexpr int kFewestNodesToGain = 256;
constexpr double kLeastModelledGain = 1.25;

bool gains(const Layout& layout, const Grid& grid, std::size_t slot) {
  // Typical of a fast network. The autotuner corrects a wrong prediction.
  constexpr double kStepSeconds = 3e-6;
  constexpr double kMessageSeconds = 0.5e-6;
  const double channels = std::max(kFewestChannels, layout.largest_node_size());
  const double step = kStepSeconds / channels + kStepControlSeconds;
  const double handling = layout.ranks() * handling_seconds(static_cast<double>(slot));
  const double forwarded = grid.rows() * (step + kMessageSeconds) + kForwardedHandling * handling;
  return layout.nodes() >= kFewestNodesToGain &&
         layout.nodes() * step + handling >= kLeastModelledGain * forwarded;
}

}  // namespace

Grid::Grid(const Layout& layout)
    : layout_(layout), rows_(static_cast<int>(std::lround(std::sqrt(layout.nodes())))) {}

int Grid::first_node(int row) const { return static_cast<int>(std::int64_t{row} * layout_.nodes() / rows_); }

int Grid::row_of_node(int node) const {
  return static_cast<int>(((std::int64_t{node} + 1) * rows_ - 1) / layout_.nodes());
}

int Grid::largest_size() const {
  int largest = 0;
  for (int row = 0; row < rows_; ++row) largest = std::max(largest, size(row));
  return largest;
}

int Grid::ranks_in_missing_columns(int row, int end_row) const {
  const int columns = size(row);
  int count = 0;
  for (int other = 0; other < end_row; ++other) count += std::max(0, size(other) - columns);
  return count;
}

int Grid::fan_out(int row) const {
  return rows_ + (ranks_in_missing_columns(row, rows_) + size(row) - 1) / size(row);
}

std::vector<int> Grid::receivers_of(int row) const {
  const auto columns = static_cast<std::size_t>(size(row));
  const auto fan = static_cast<std::size_t>(fan_out(row));
  std::vector<int> receivers(columns * fan, kNobody);
  std::size_t assigned = 0;
  for (int other = 0; other < rows_; ++other) {
    for (std::size_t column = 0; const int rank : ranks(other)) {
      if (column < columns) {
        receivers[column++ * fan + other] = rank;
      } else {
        receivers[assigned % columns * fan + rows_ + assigned / columns] = rank;
        ++assigned;
      }
    }
  }
  return receivers;
}

int Grid::remote_receivers(int proxy) const {
  const int own_row = row_of_rank(proxy);
  const int column = column_of(proxy);
  int count = (ranks_in_missing_columns(own_row, rows_) + size(own_row) - 1 - column) / size(own_row);
  for (int other = 0; other < rows_; ++other) count += other != own_row && column < size(other) ? 1 : 0;
  return count;
}

int Grid::proxy_for(int rank, int row) const {
  const int column = column_of(rank);
  const int columns = size(row);
  if (column < columns) return ranks(row)[column];
  return ranks(row)[(ranks_in_missing_columns(row, row_of_rank(rank)) + column) % columns];
}

std::size_t largest_forwarded_slot(const Layout& layout, const BundlePlan& bundles, Staging staging,
                                   Policy forwarding) {
  if (forwarding == Policy::never || layout.nodes() < kFewestNodesForGrid) return 0;
  const Grid grid(layout);
  std::size_t slot = std::min(kLargestSlot, staging.forwarded_messages() / grid.largest_size());
  for (int row = 0; row < grid.rows(); ++row) {
    const std::size_t room = std::min(bundles.block_limit, staging.transit_buffer() / grid.size(row));
    slot = std::min(slot, room / grid.fan_out(row));
  }
  while (slot > 0 && forwarding != Policy::always && !gains(layout, grid, slot)) --slot;
  return slot;
}

}  // namespace carpool
