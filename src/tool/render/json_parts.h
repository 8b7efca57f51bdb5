#pragma once

#include <nlohmann/json.hpp>

#include "tool/findings/finding.h"

namespace carpool::tool {

using Json = nlohmann::ordered_json;

// A file name need not be valid UTF-8. Only ASCII goes out, so that no control character reaches a terminal.
inline std::string dumped(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

inline Json count_or_null(std::int64_t count) { return count > 0 ? Json(count) : Json(); }
template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json stack_json(const std::vector<StackLine>& stack);
void add_slope(Json& json, const std::string& prefix, const std::optional<Slope>& slope);
Json finding_json(const Finding& finding);

}  // namespace carpool::tool
