// How to get from a stack frame to its caller's, read from a module's .eh_frame.
//
// libgcc's unwinder follows whatever the tables say, so a hand-written kernel with a wrong one crashes it. It
// also locks once a JIT has registered code. libunwind finds modules with dl_iterate_phdr, which can deadlock
// in a signal handler, and would come into every program with a `backtrace` of its own.
// Here a rule can be cached, every read is checked, and a walk shows where each return address lies.
#pragma once

#include <cstdint>

namespace carpool::runtime {

struct FrameRule {
  // The frame's base is the caller's stack pointer.
  enum class Base : std::uint8_t { unknown, from_sp, from_fp, stored_at_fp };
  enum class Saved : std::uint8_t { in_register, at_base, at_fp, lost };

  std::int32_t base_offset = 0;
  std::int32_t return_offset = 0;
  std::int32_t fp_offset = 0;
  Base base = Base::unknown;
  Saved return_address = Saved::in_register;
  Saved fp = Saved::in_register;
  std::uint32_t into_function = 0;
};

// Takes the loader's lock.
FrameRule rule_at(std::uintptr_t pc);

// Before 2.35, glibc gives a signal handler no safe way to find a module. So one call lists those that are
// loaded, and the other finds rules only in them.
void snapshot_modules();
FrameRule rule_in_snapshot(std::uintptr_t pc);

// By the best way that glibc has. One thread calls the first now and then, so that later modules are found
// too.
void prepare_rules_for_handlers();
FrameRule rule_in_handler(std::uintptr_t pc);

}  // namespace carpool::runtime
