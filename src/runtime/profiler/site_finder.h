// Finds the site of each call that one thread makes.
//
// A walk of eight frames takes 75 ns even with cached rules, since each read depends on the last. But it also
// shows where the return addresses lie. If the next call has the same stack pointer, and those places hold
// what they held, its path is the same: each return address fixes the size of the next frame.
#pragma once

#include <array>
#include <optional>

#include "common/hash.h"
#include "runtime/profiler/stores/call_ledger.h"
#include "runtime/profiler/unwind/walk.h"

namespace carpool::runtime {

class SiteFinder {
 public:
  // On the thread itself.
  void bind_to_thread();

  // `unloads` changes when addresses may have changed their meaning.
  std::optional<std::uint16_t> recognise(const Registers& caller, std::uint16_t operation,
                                         std::uint64_t unloads) {
    const Footprint& footprint = footprint_of(caller);
    if (footprint.pc != caller.pc || footprint.sp != caller.sp || unloads != unloads_) return std::nullopt;
    return recall(look_of(footprint, operation));
  }

  // Fills in the path's stack, and gives its key.
  std::uint64_t trace(const Registers& caller, CallPath& path, std::uint64_t unloads);

  std::optional<std::uint16_t> recall(std::uint64_t key) const {
    const KnownSite& known = sites_[key % sites_.size()];
    return known.key == key ? std::optional(known.site) : std::nullopt;
  }
  void remember(std::uint64_t key, std::uint16_t site) { sites_[key % sites_.size()] = {key, site}; }

  // After `trace`.
  void remember_look(const Registers& caller, std::uint16_t operation, std::uint16_t site);

 private:
  struct Footprint {
    std::uintptr_t pc;
    std::uintptr_t sp;
    std::array<const std::uintptr_t*, kSiteDepth - 1> places;
  };
  struct KnownRule {
    std::uintptr_t pc;
    FrameRule rule;
  };
  struct KnownSite {
    std::uint64_t key;
    std::uint16_t site;
  };

  void forget();
  Footprint& footprint_of(const Registers& caller) {
    return footprints_[hash_word(caller.pc, caller.sp) % footprints_.size()];
  }

  __attribute__((no_sanitize("address", "thread"))) static std::uint64_t look_of(const Footprint& footprint,
                                                                                 std::uint16_t operation) {
    std::uint64_t look = hash_word(footprint.pc, footprint.sp << 16U | operation);
    for (std::size_t depth = 0; depth < footprint.places.size(); ++depth)
      look += *footprint.places[depth] * (hash_word(1, 2 * depth) | 1U);
    return hash_word(0, look);
  }

  OwnStack stack_;
  std::uint64_t unloads_ = 0;
  std::array<Footprint, 128> footprints_{};
  std::array<KnownRule, 256> rules_{};
  std::array<KnownSite, 512> sites_{};
};

}  // namespace carpool::runtime
