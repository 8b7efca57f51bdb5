// A slot is a header and checksummed sections. It holds one rank's record, a roster, or a book of names.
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

// A node's file is a roster, and then two slots for each rank, which it writes in turn.
constexpr std::size_t kRosterBytes = 256 * kKiB;
constexpr std::size_t kSlotBytes = 896 * kKiB;
constexpr std::size_t slot_offset(std::size_t seat, std::size_t turn) {
  return kRosterBytes + (2 * seat + turn % 2) * kSlotBytes;
}

constexpr std::int32_t kRosterSlot = -1;
constexpr std::int32_t kNamesSlot = -2;

struct SlotLabel {
  std::uint64_t launch;
  std::int64_t started_at;  // Nanoseconds since 1970.
  std::uint64_t turn;
  std::int32_t rank;  // Or kRosterSlot, or kNamesSlot.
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

// A section that would pass the slot's size is written empty and unsound, so that every reader misses it.
std::string encode_slot(const SlotLabel& label, const RankRecord& record, bool is_packed = false);
std::string encode_slot(const SlotLabel& label, const Roster& roster, bool is_packed = false);
std::string encode_slot(const SlotLabel& label, const NameBook& names);

// Nothing if these bytes start with no sound header. Throws Error if it is of a later version.
std::optional<SlotHeader> decode_header(std::string_view bytes);

// Each reads the sections that are sound, and says whether all were.
bool decode_slot(std::string_view bytes, RankRecord& record);
bool decode_slot(std::string_view bytes, Roster& roster);
bool decode_slot(std::string_view bytes, NameBook& names);

}  // namespace carpool
