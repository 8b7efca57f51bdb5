#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace carpool::runtime {

// The roads of a block. One that cannot be copied once is piped through the arena in chunks.
enum class Road : std::uint8_t { arena, single_copy, piped, bundle, direct };

constexpr std::array<std::string_view, 5> kRoadNames{"arena", "single_copy", "piped", "bundle", "direct"};

// Why blocks of an accelerated call took a slower road than their size asks for.
enum class Detour : std::uint8_t { single_copy_off, single_copy_denied, no_bulk_space };

// What one rank sent. A rank's block for itself takes no road.
struct Traffic {
  std::array<std::uint64_t, kRoadNames.size()> bytes{};
  std::uint64_t messages = 0;  // To other nodes.
  unsigned detours = 0;        // One bit for each.
  bool is_forwarded = false;

  Traffic& operator+=(const Traffic& more) {
    for (std::size_t road = 0; road < bytes.size(); ++road) bytes[road] += more.bytes[road];
    messages += more.messages;
    detours |= more.detours;
    is_forwarded |= more.is_forwarded;
    return *this;
  }

  std::uint64_t& operator[](Road road) { return bytes[static_cast<std::size_t>(road)]; }
  void note(Detour detour) { detours |= 1U << static_cast<unsigned>(detour); }
};

}  // namespace carpool::runtime
