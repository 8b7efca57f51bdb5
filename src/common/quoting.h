// Shell quoting, and text from outside made safe to show on a terminal.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace carpool {

// With '?' for each control character, which would steer a terminal or break a line.
std::string printable(std::string_view text);

// As a POSIX shell reads them back, and with no control character but a tab or a new line.
std::string shell_quoted(std::string_view word);
std::string shell_line(std::span<const std::string> words);

// Splits at blanks into words, which keep their quotes, and at `operators` into commands. Skips comments.
using ShellCommand = std::vector<std::string_view>;
std::vector<ShellCommand> split_shell_text(std::string_view text, std::string_view operators);
std::string shell_unquoted(std::string_view word);

// Whether a shell takes it as the name of a variable.
bool is_variable_name(std::string_view name);

// NAME=VALUE for a setting that we know, and the name alone for any other.
std::string say_setting(std::string_view name, std::string_view value);

// A line of a job's output, up to the first value that it assigns to anything but a setting that we know.
std::string without_unknown_values(std::string_view line);

}  // namespace carpool
