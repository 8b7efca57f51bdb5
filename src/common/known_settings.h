// Which variables may be stored or shown, and which of them with their values. Any variable may hold a
// secret, whatever its name, so a value passes only if its setting is on a list. No hash stands in for
// another value, since a short secret could be guessed from it.
#pragma once

#include <string_view>

namespace carpool {

// Whether a profile stores its name: a setting of Carpool, of an MPI or of a library beneath one.
bool is_recorded_setting(std::string_view name);

// Whether it is a setting that we know, whose value is a number, a choice or the name of a device or a file.
bool is_known_setting(std::string_view name);

// The value itself for a known setting. For any other variable, a placeholder that says only if it is a path.
std::string_view shown_value(std::string_view name, std::string_view value);

// Whether this is such a placeholder. Two of them say nothing about whether the values are equal.
bool is_withheld(std::string_view value);

}  // namespace carpool
