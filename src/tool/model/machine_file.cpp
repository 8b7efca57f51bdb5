#include "tool/model/machine_file.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/format.h"
#include "common/text.h"
#include "common/units.h"
#include "tool/model/built_in_machines.h"

namespace carpool::tool {
namespace {

void read_machine_field(const std::string& key, const nlohmann::json& value, Machine& machine) {
  const auto* figure = std::find_if(kMachineFigures.begin(), kMachineFigures.end(),
                                    [&](const MachineFigure& known) { return key == known.key; });
  const auto is_text = [](const nlohmann::json& item) { return item.is_string(); };
  if (figure != kMachineFigures.end()) {
    if (!value.is_number() || value < figure->least || value > figure->most)
      throw Error(formatted("\"{}\" must be a number from {:g} to {:g}", key, figure->least, figure->most));
    machine.*figure->member = value;
  } else if (key == "name" && value.is_string()) {
    machine.name = value;
  } else if (key == "sources" && value.is_array() && std::all_of(value.begin(), value.end(), is_text)) {
    machine.sources = value;
  } else if (key == "name" || key == "sources") {
    throw Error(R"("name" must be text, and "sources" a list of texts)");
  } else if (key != "format") {
    throw Error(
        formatted("{} is no field of a machine; docs/explain.md lists them", nlohmann::json(key).dump()));
  }
}

}  // namespace

std::string built_in_machine_names() {
  std::vector<std::string_view> names(kBuiltInMachines.size());
  std::transform(kBuiltInMachines.begin(), kBuiltInMachines.end(), names.begin(),
                 [](auto file) { return file[0]; });
  return formatted("{}", fmt::join(names, ", "));
}

Machine parse_machine(std::string_view text, const std::string& default_name) {
  nlohmann::json json;
  try {
    json = nlohmann::json::parse(text, nullptr, true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    throw Error(formatted("it is not JSON:{}", cause.substr(cause.find(']') + 1)));
  }
  if (!json.is_object()) throw Error("it is not a JSON object");
  if (json.value("format", nlohmann::json(kMachineFormat)) != kMachineFormat)
    throw Error(formatted("its \"format\" is not {}, the only one that this Carpool reads", kMachineFormat));
  Machine machine{default_name};
  for (const auto& field : json.items()) read_machine_field(field.key(), field.value(), machine);
  for (const MachineFigure& figure : kMachineFigures) {
    if (machine.*figure.member == 0) throw Error(formatted("it lacks \"{}\"", figure.key));
    if (!json.contains(figure.key))
      machine.sources.push_back(
          formatted("Its file lacks {}, so {:g} is assumed.", figure.key, machine.*figure.member));
  }
  return machine;
}

Machine find_machine(const std::string& name_or_path) {
  for (const auto& [name, text] : kBuiltInMachines) {
    if (name == lower_case(name_or_path)) return parse_machine(text, name_or_path);
  }
  std::ifstream file(name_or_path);
  if (!file) {
    throw Error(formatted("'{}' is not one of {}, nor a file that can be read: {}", name_or_path,
                          built_in_machine_names(), describe_errno()));
  }
  std::string text(64 * kKiB, '\0');
  text.resize(static_cast<std::size_t>(file.read(text.data(), std::ssize(text)).gcount()));
  return with_context(name_or_path,
                      [&] { return parse_machine(text, std::filesystem::path(name_or_path).stem()); });
}

}  // namespace carpool::tool
