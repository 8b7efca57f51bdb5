#include "common/back_ends.h"

#include <algorithm>
#include <vector>

#include "common/format.h"

namespace carpool {
namespace {

// Open MPI's C interface has kept its handles and constants from version 3 to version 5.
bool is_open_mpi_3_to_5(std::string_view interface) {
  return interface == "openmpi3" || interface == "openmpi4" || interface == "openmpi5";
}

}  // namespace

std::filesystem::path BackEnd::library_in(const std::filesystem::path& folder) const {
  return folder / "carpool" / formatted("libcarpool-{}.so", name);
}

std::filesystem::path BackEnd::benchmark_in(const std::filesystem::path& folder) const {
  return folder / "carpool" / formatted("bench-{}.so", name);
}

std::string open_mpi_interface(int major_version) { return formatted("openmpi{}", major_version); }

const BackEnd* back_end_for(std::string_view interface, std::span<const BackEnd> among) {
  auto found = std::ranges::find(among, interface, &BackEnd::name);
  if (found == among.end() && is_open_mpi_3_to_5(interface))
    found = std::ranges::find_if(among, is_open_mpi_3_to_5, &BackEnd::name);
  return found != among.end() ? &*found : nullptr;
}

std::string describe_back_ends(std::span<const BackEnd> back_ends) {
  std::vector<std::string> texts;
  for (const BackEnd& back_end : back_ends)
    texts.push_back(formatted("{} ({})", back_end.name, back_end.built_with));
  return texts.empty() ? "none" : formatted("{}", fmt::join(texts, ", "));
}

}  // namespace carpool
