#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace carpool::runtime {

// How a block is moved. A large one that allows no single copy is piped through the arena in chunks.
enum class Protocol : std::uint8_t { arena, single_copy, piped, bundle, direct };

constexpr std::array<std::string_view, 5> kProtocolNames{"arena", "single_copy", "piped", "bundle", "direct"};

// Why blocks of a served call took a slower protocol than their size calls for.
enum class Fallback : std::uint8_t { single_copy_off, single_copy_denied, no_bulk_space };

// What one rank sent, not counting its block for itself.
struct Traffic {
  std::array<std::uint64_t, kProtocolNames.size()> bytes{};
  std::uint64_t messages = 0;  // To other nodes.
  unsigned fallbacks = 0;      // One bit for each.
  bool is_forwarded = false;

  Traffic& operator+=(const Traffic& more) {
    for (std::size_t protocol = 0; protocol < bytes.size(); ++protocol)
      bytes[protocol] += more.bytes[protocol];
    messages += more.messages;
    fallbacks |= more.fallbacks;
    is_forwarded |= more.is_forwarded;
    return *this;
  }

  std::uint64_t& operator[](Protocol protocol) { return bytes[static_cast<std::size_t>(protocol)]; }
  void count_direct(std::size_t message_bytes) {
    (*this)[Protocol::direct] += message_bytes;
    ++messages;
  }
  void note(Fallback fallback) { fallbacks |= 1U << static_cast<unsigned>(fallback); }
};

}  // namespace carpool::runtime
