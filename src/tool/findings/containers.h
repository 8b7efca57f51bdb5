// What C++23's ranges do in one call. Clang 14 cannot compile GCC 12's views, so these give vectors.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

namespace carpool::tool {

template <typename Items, typename Convert>
auto mapped(const Items& items, const Convert& convert) {
  std::vector<std::decay_t<decltype(std::invoke(convert, *items.begin()))>> all;
  all.reserve(items.size());
  for (const auto& item : items) all.push_back(std::invoke(convert, item));
  return all;
}

template <typename Items, typename Test>
auto filtered(const Items& items, const Test& test) {
  std::vector<typename Items::value_type> some;
  std::ranges::copy_if(items, std::back_inserter(some), test);
  return some;
}

template <typename Items, typename Figure = std::identity>
double sum_of(const Items& items, const Figure& figure = {}) {
  double sum = 0;
  for (const auto& item : items) sum += std::invoke(figure, item);
  return sum;
}

// Zero if no figure is above it.
template <typename Items, typename Figure>
double max_of(const Items& items, const Figure& figure) {
  double most = 0;
  for (const auto& item : items) most = std::max<double>(most, std::invoke(figure, item));
  return most;
}

// The number of items, if it is not among them.
template <typename Items, typename Value>
std::size_t position_of(const Items& items, const Value& value) {
  return std::find(items.begin(), items.end(), value) - items.begin();
}

template <typename Items, typename Value>
bool contains(const Items& items, const Value& value) {
  return position_of(items, value) < items.size();
}

template <typename Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

template <typename Item>
void append(std::vector<Item>& items, std::optional<Item> one) {
  if (one) items.push_back(std::move(*one));
}

// The first group that passes the test, or else a new one.
template <typename Group, typename Test>
Group& group_where(std::vector<Group>& groups, const Test& test) {
  const auto found = std::ranges::find_if(groups, test);
  return found != groups.end() ? *found : groups.emplace_back();
}

}  // namespace carpool::tool
