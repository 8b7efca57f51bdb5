#include <cxxabi.h>

#include <cstdlib>

#include "tool/symbols/symbols.h"

namespace carpool::tool {
namespace {

void replace_all(std::string& text, std::string_view old, std::string_view with) {
  for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += with.size())
    text.replace(at, old.size(), with);
}

std::string without_signature(std::string name) {
  replace_all(name, "(anonymous namespace)::", "");
  replace_all(name, "[abi:cxx11]", "");
  int depth = 0;
  for (std::size_t at = name.rfind(')'); at < name.size(); --at) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) name.resize(at);
    if (depth == 0) break;
  }
  // Only a template has its return type in front.
  if (!name.ends_with('>') || name.find("operator") != std::string::npos) return name;
  for (std::size_t at = name.size(); at-- > 0;) {
    depth += static_cast<int>(name[at] == '>' || name[at] == ')') -
             static_cast<int>(name[at] == '<' || name[at] == '(');
    if (depth == 0 && name[at] == ' ') return name.substr(at + 1);
  }
  return name;
}

}  // namespace

std::string function_name(std::string_view symbol) {
  // As in solve.constprop.0, solve._omp_fn.1 and memcpy@GLIBC_2.14.
  std::string name(symbol.substr(0, symbol.find_first_of(".@", 1)));
  if (name.starts_with("_Z")) {
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return plain ? without_signature(plain.get()) : name;
  }
  // gfortran's name for a procedure in a module.
  if (name.starts_with("__") && name.find("_MOD_") != std::string::npos) {
    name.erase(0, 2);
    replace_all(name, "_MOD_", "::");
  }
  return name;
}

}  // namespace carpool::tool
