#include "runtime/profiler/site_finder.h"

namespace carpool::runtime {

std::uint64_t SiteFinder::trace(const Registers& caller, CallPath& path, std::uint64_t unloads) {
  if (unloads != unloads_) {
    forget();
    unloads_ = unloads;
  }
  const auto rule_of = [this](std::uintptr_t pc) -> const FrameRule& {
    KnownRule& known = rules_[(pc ^ pc >> 8U) % rules_.size()];
    if (known.pc != pc) known = {pc, rule_at(pc)};
    return known.rule;
  };
  static constexpr std::uintptr_t kPastTheEnd = 0;
  Footprint footprint{caller.pc, caller.sp, {}};
  footprint.places.fill(&kPastTheEnd);
  // Any other stack, such as a coroutine's, may be gone by the next call.
  bool is_on_own_stack = stack_.surely_holds(caller.sp);
  std::uint64_t key = hash_word(1, path.operation);
  std::size_t depth = 0;
  walk_stack(caller, rule_of, stack_, [&](const Registers& frame, const FrameRule& /*rule*/) {
    key = hash_word(key, frame.pc);
    path.stack.at(depth) = frame.pc;
    if (depth > 0) {
      footprint.places.at(depth - 1) = reinterpret_cast<const std::uintptr_t*>(frame.place_of_pc);
      is_on_own_stack &= stack_.surely_holds(frame.place_of_pc);
    }
    return ++depth < kSiteDepth;
  });
  footprint_of(caller) = is_on_own_stack ? footprint : Footprint{};
  return key;
}

void SiteFinder::remember_look(const Registers& caller, std::uint16_t operation, std::uint16_t site) {
  const Footprint& footprint = footprint_of(caller);
  if (footprint.pc == caller.pc) remember(look_of(footprint, operation), site);
}

void SiteFinder::bind_to_thread() {
  stack_ = OwnStack::with_bounds();
  forget();
}

void SiteFinder::forget() {
  footprints_.fill({});
  rules_.fill({});
  sites_.fill({});
}

}  // namespace carpool::runtime
