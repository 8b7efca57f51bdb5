// A bounded sample of collective calls. It goes by their keys, so all members keep the same with no message.
#pragma once

#include <vector>

#include "common/profile_format/records.h"

namespace carpool::runtime {

class InstancePool {
 public:
  static constexpr std::size_t kMostInstances = 3072;

  bool wants(std::uint64_t key) const { return is_chosen(key, level_); }

  void add(const CollectiveInstance& instance) {
    instances_.push_back(instance);
    while (instances_.size() > kMostInstances && level_ < 63) {
      ++level_;
      std::erase_if(instances_, [this](const CollectiveInstance& kept) { return !wants(kept.key); });
    }
  }

  void copy_to(RankRecord& record) const {
    record.instances = instances_;
    record.status.instance_level = level_;
  }

 private:
  std::vector<CollectiveInstance> instances_;
  std::uint32_t level_ = 0;
};

}  // namespace carpool::runtime
