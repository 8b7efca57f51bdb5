// The back ends of this build. Each serves the MPIs that share one binary interface.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace carpool {

struct BackEnd {
  std::string_view name;         // That of the interface: openmpi4, openmpi5, mpich or abi.
  std::string_view built_with;   // The MPI whose header it was compiled with, such as "Open MPI 4.1.4".
  std::string_view mpi_library;  // Where that MPI lay. Empty in a build for other machines.

  // `folder` is that of libcarpool.so.
  std::filesystem::path library_in(const std::filesystem::path& folder) const;
  std::filesystem::path benchmark_in(const std::filesystem::path& folder) const;
};

constexpr std::string_view kMpichInterface = "mpich";
constexpr std::string_view kStandardInterface = "abi";
std::string open_mpi_interface(int major_version);

// Empty when the tool was built alone. The first is for the MPI that the build was configured with.
std::span<const BackEnd> built_back_ends();

// Null if none of them serves this interface.
const BackEnd* back_end_for(std::string_view interface, std::span<const BackEnd> among = built_back_ends());

// "openmpi4 (Open MPI 4.1.4), mpich (MPICH 4.0.2)", or "none".
std::string describe_back_ends(std::span<const BackEnd> back_ends = built_back_ends());

}  // namespace carpool
