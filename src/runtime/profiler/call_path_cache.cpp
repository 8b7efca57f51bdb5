#include "runtime/profiler/call_path_cache.h"

namespace carpool::runtime {

std::uint64_t CallPathCache::trace(const Registers& caller, CallPath& path, std::uint64_t unloads) {
  if (unloads != unloads_) {
    clear();
    unloads_ = unloads;
  }
  const auto rule_of = [this](std::uintptr_t pc) -> const FrameRule& {
    CachedRule& known = rules_[(pc ^ pc >> 8U) % rules_.size()];
    if (known.pc != pc) known = {pc, rule_at(pc)};
    return known.rule;
  };
  static constexpr std::uintptr_t kPastTheEnd = 0;
  CachedStack cached{caller.pc, caller.sp, {}};
  cached.return_slots.fill(&kPastTheEnd);
  // Any other stack, such as a coroutine's, may be gone by the next call.
  bool is_on_own_stack = stack_.surely_holds(caller.sp);
  std::uint64_t key = hash_word(1, path.operation);
  std::size_t depth = 0;
  walk_stack(caller, rule_of, stack_, [&](const Registers& frame, const FrameRule& /*rule*/) {
    key = hash_word(key, frame.pc);
    path.stack.at(depth) = frame.pc;
    if (depth > 0) {
      cached.return_slots.at(depth - 1) = reinterpret_cast<const std::uintptr_t*>(frame.return_slot);
      is_on_own_stack &= stack_.surely_holds(frame.return_slot);
    }
    return ++depth < kSiteDepth;
  });
  cached_stack_of(caller) = is_on_own_stack ? cached : CachedStack{};
  return key;
}

void CallPathCache::store_stack(const Registers& caller, std::uint16_t operation, std::uint16_t site) {
  const CachedStack& cached = cached_stack_of(caller);
  if (cached.pc == caller.pc) store_key(hash_of(cached, operation), site);
}

void CallPathCache::bind_to_thread() {
  stack_ = OwnStack::with_bounds();
  clear();
}

void CallPathCache::clear() {
  stacks_.fill({});
  rules_.fill({});
  sites_.fill({});
}

}  // namespace carpool::runtime
