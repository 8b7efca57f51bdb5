// A node's file, as one of its ranks writes it.
#pragma once

#include <filesystem>

#include "common/profile_format/slot.h"
#include "common/sys/checked_descriptor.h"

namespace carpool {

// All of these throw Error with the cause.
class NodeFile {
 public:
  // By the node's first rank. It reserves the space, so that a full disk shows at once. Only the owner may
  // read the file, and the directories that this makes.
  static NodeFile create(const std::filesystem::path& path, int node_size, SlotLabel label,
                         const RankMap& rank_map);

  explicit NodeFile(const std::filesystem::path& path, int flags = 0);

  // Into the slot that the label's sequence number selects, so that the last one stays whole meanwhile.
  void write(int local_rank, const SlotLabel& label, const RankRecord& record) const;

 private:
  void write_at(std::size_t offset, std::string_view bytes) const;

  CheckedDescriptor file_;
};

}  // namespace carpool
