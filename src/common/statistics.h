#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

namespace carpool {

// Of at least one value. With an even count it is the mean of the middle two.
inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Always one of the values, the lower where the share falls between two. 0 if there are none.
inline double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto at =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

// The 97.5% point of Student's t, by the first terms of its expansion. Within 1% from 3 degrees of freedom.
inline double student_t_975(double freedom) {
  return 1.960 + 2.372 / freedom + 2.823 / std::pow(freedom, 2) + 2.556 / std::pow(freedom, 3);
}

// The 99.9% point, for 2 to 9 degrees of freedom. So far out in the tail the expansion does not hold.
inline double student_t_999(std::size_t freedom) {
  return std::array{22.33, 10.21, 7.17, 5.89, 5.21, 4.79, 4.50, 4.30}.at(freedom - 2);
}

}  // namespace carpool
