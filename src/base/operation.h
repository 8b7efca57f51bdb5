#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace carpool {

// The calls that Carpool serves.
enum class Operation : std::uint8_t { alltoall, alltoallv };

constexpr std::array<std::string_view, 2> kOperationNames{"alltoall", "alltoallv"};

}  // namespace carpool
