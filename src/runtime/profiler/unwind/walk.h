#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/profiler/unwind/frame_rule.h"

namespace carpool::runtime {

struct Registers {
  std::uintptr_t pc = 0;  // Within the instruction: a return address less one.
  std::uintptr_t sp = 0;
  std::uintptr_t fp = 0;
  std::uintptr_t link = 0;         // On Arm, where a leaf function keeps its return address.
  std::uintptr_t return_slot = 0;  // Where a walk found it on the stack.
};

// Those of the caller of the function that this is inlined into.
[[gnu::always_inline]] inline Registers callers_registers() {
  return {reinterpret_cast<std::uintptr_t>(__builtin_extract_return_addr(__builtin_return_address(0))) - 1,
          reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()),
          *static_cast<std::uintptr_t*>(__builtin_frame_address(0))};
}

// Reads the calling thread's stack, and never faults. Safe in a signal handler.
class OwnStack {
 public:
  OwnStack() = default;
  // Asks the C library for the bounds, which spares all probing. Not for a signal handler.
  static OwnStack with_bounds();

  bool surely_holds(std::uintptr_t address) const { return address - low_ < bytes_; }

  __attribute__((no_sanitize("address", "thread"))) std::optional<std::uintptr_t> operator()(
      std::uintptr_t address) {
    if (address % sizeof address != 0 || (!surely_holds(address) && !probe(address))) return std::nullopt;
    return *reinterpret_cast<const std::uintptr_t*>(address);
  }

 private:
  bool probe(std::uintptr_t address);

  std::uintptr_t low_ = 0;
  std::uintptr_t bytes_ = 0;
  std::uintptr_t probed_page_ = 0;
};

// Gives `visit` each frame's registers and rule, innermost first, until it answers false or the stack ends.
template <typename RuleOf, typename Read, typename Visit>
void walk_stack(Registers at, const RuleOf& rule_of, Read read, Visit&& visit) {
  using Base = FrameRule::Base;
  using Saved = FrameRule::Saved;
  constexpr std::uintptr_t kWithoutSignature = (std::uintptr_t{1} << 48U) - 1;  // Arm signs return addresses.
  for (;;) {
    const FrameRule& rule = rule_of(at.pc);
    if (!visit(at, rule) || rule.base == Base::unknown) return;
    std::uintptr_t base = (rule.base == Base::from_sp ? at.sp : at.fp) + rule.base_offset;
    if (rule.base == Base::stored_at_fp) base = read(base).value_or(0);
    if (base < at.sp) return;

    const auto saved = [&](Saved where, std::int32_t offset, std::uintptr_t in_register) -> std::uintptr_t {
      if (where == Saved::at_base) return read(base + offset).value_or(0);
      if (where == Saved::at_fp) return read(at.fp + offset).value_or(0);
      return where == Saved::in_register ? in_register : 0;
    };
    const std::uintptr_t return_address = saved(rule.return_address, rule.return_offset, at.link);
    if (return_address == 0) return;
    at = {(return_address & kWithoutSignature) - 1, base, saved(rule.fp, rule.fp_offset, at.fp), 0,
          rule.return_address == Saved::at_base ? base + rule.return_offset : 0};
  }
}

// A stack as addresses of this process, innermost first.
struct RawStack {
  struct Frame {
    std::uintptr_t pc;
    std::uint32_t into_function;
  };

  // As a walk's visitor.
  bool operator()(const Registers& frame, const FrameRule& rule) {
    room[depth++] = {frame.pc, rule.into_function};
    return depth < room.size();
  }
  std::span<const Frame> frames() const { return {room.data(), depth}; }

  std::size_t depth = 0;
  std::array<Frame, 48> room;
};

}  // namespace carpool::runtime
