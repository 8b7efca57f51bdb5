#include "common/quoting.h"

#include <algorithm>
#include <cctype>

#include "common/format.h"
#include "common/known_settings.h"

namespace carpool {
namespace {

// The bytes of the control character that the text starts with, or zero. U+0080 to U+009F take two.
std::size_t control_bytes_at(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  if (byte(0) < ' ' || byte(0) == 0x7f) return 1;
  return text.size() > 1 && byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0 ? 2 : 0;
}

bool is_letter_of_a_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

}  // namespace

std::string printable(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t control = control_bytes_at(text);
    plain += control > 0 ? '?' : text.front();
    text.remove_prefix(std::max<std::size_t>(control, 1));
  }
  return plain;
}

std::string shell_quoted(std::string_view word) {
  const auto is_plain = [](char letter) {
    return is_letter_of_a_name(letter) ||
           std::string_view("-+=,.:/@%").find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return std::string(word);
  std::string quoted = "'";
  while (!word.empty()) {
    const std::size_t control = word.front() == '\t' || word.front() == '\n' ? 0 : control_bytes_at(word);
    for (const unsigned char byte : word.substr(0, control))
      quoted += formatted(R"sh('"$(printf '\{:03o}')"')sh", byte);
    if (control == 0) quoted += word.front() == '\'' ? R"('\'')" : word.substr(0, 1);
    word.remove_prefix(std::max<std::size_t>(control, 1));
  }
  return quoted + "'";
}

std::string shell_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_quoted(word);
  return line;
}

std::vector<ShellCommand> split_shell_text(std::string_view text, std::string_view operators) {
  const auto is_operator = [&](char letter) { return operators.find(letter) != std::string_view::npos; };
  std::vector<ShellCommand> commands(1);
  while (!text.empty()) {
    std::size_t end = 0;
    while (end < text.size() && text[end] != ' ' && text[end] != '\t' && !is_operator(text[end])) {
      const bool opens_quote = text[end] == '"' || text[end] == '\'';
      end = std::min(opens_quote ? text.find(text[end], end + 1) : end, text.size() - 1) + 1;
    }
    if (text.front() == '#') {
      end = std::min(text.find('\n'), text.size());
    } else if (end > 0) {
      commands.back().push_back(text.substr(0, end));
    } else if (is_operator(text.front())) {
      commands.emplace_back();
    }
    text.remove_prefix(std::max<std::size_t>(end, 1));
  }
  return commands;
}

std::string shell_unquoted(std::string_view word) {
  std::string plain;
  char quote = 0;
  for (const char letter : word) {
    if ((letter == '"' || letter == '\'') && (quote == 0 || quote == letter)) {
      quote = quote == 0 ? letter : '\0';
    } else {
      plain += letter;
    }
  }
  return plain;
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && (name.front() < '0' || name.front() > '9') &&
         std::all_of(name.begin(), name.end(), is_letter_of_a_name);
}

std::string say_setting(std::string_view name, std::string_view value) {
  return is_known_setting(name) && !is_withheld(value) ? formatted("{}={}", name, shell_quoted(value))
                                                       : std::string(name);
}

std::string without_unknown_values(std::string_view line) {
  // Such as rank=3 or errno=104, which say where a job failed.
  constexpr std::size_t kLongestCount = 5;
  for (std::size_t sign = 0; (sign = line.find('=', sign + 1)) != std::string_view::npos;) {
    std::size_t start = sign;
    while (start > 0 && is_letter_of_a_name(line[start - 1])) --start;
    const std::string_view name = line.substr(start, sign - start);
    const std::string_view value = line.substr(sign + 1, line.find_first_of(" ,)]", sign) - sign - 1);
    const bool is_count =
        value.size() <= kLongestCount && value.find_first_not_of("-0123456789") == std::string_view::npos;
    if (!name.empty() && !is_count && !is_known_setting(name))
      return formatted("{}=...", line.substr(0, sign));
  }
  return std::string(line);
}

}  // namespace carpool
