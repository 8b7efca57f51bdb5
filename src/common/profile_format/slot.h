// A slot is a header and checksummed sections. It holds one rank's record, a rank map, or a symbol table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/profile_format/records.h"
#include "common/units.h"

namespace carpool {

constexpr std::uint32_t kFormatVersion = 1;
constexpr std::string_view kProfileExtension = ".carpool";

// A node's file is a rank map, and then two slots for each rank, which it writes in turn.
constexpr std::size_t kRankMapBytes = 256 * kKiB;
constexpr std::size_t kSlotBytes = 896 * kKiB;
constexpr std::size_t slot_offset(std::size_t local_rank, std::size_t sequence) {
  return kRankMapBytes + (2 * local_rank + sequence % 2) * kSlotBytes;
}

constexpr std::int32_t kRankMapSlot = -1;
constexpr std::int32_t kNamesSlot = -2;

struct SlotLabel {
  std::uint64_t launch;
  std::int64_t started_at;  // Nanoseconds since 1970.
  std::uint64_t sequence;   // Counts the writes of a rank.
  std::int32_t rank;        // Or kRankMapSlot, or kNamesSlot.
  std::uint32_t ranks;
};

struct SlotHeader {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t is_packed;  // The next slot follows at once.
  std::uint64_t bytes;      // With the header.
  SlotLabel label;
  std::uint64_t checksum;
};

// A section that would pass the slot's size is written empty and with a wrong checksum, so that every reader
// misses it.
std::string encode_slot(const SlotLabel& label, const RankRecord& record, bool is_packed = false);
std::string encode_slot(const SlotLabel& label, const RankMap& rank_map, bool is_packed = false);
std::string encode_slot(const SlotLabel& label, const SymbolTable& names);

// Nothing if these bytes start with no valid header. Throws Error if it is of a later version.
std::optional<SlotHeader> decode_header(std::string_view bytes);

// Each reads the sections that are intact, and says whether all were.
bool decode_slot(std::string_view bytes, RankRecord& record);
bool decode_slot(std::string_view bytes, RankMap& rank_map);
bool decode_slot(std::string_view bytes, SymbolTable& names);

}  // namespace carpool
