#include "runtime/profiler/unwind/walk.h"

#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cstdlib>
#include <vector>

namespace carpool {

using namespace runtime;
namespace {

using Addresses = std::vector<std::uintptr_t>;

[[gnu::noinline]] Addresses walked_from_caller() {
  Addresses stack;
  walk_stack(callers_registers(), rule_at, OwnStack(),
             [&](const Registers& frame, const FrameRule& /*rule*/) {
               stack.push_back(frame.pc + 1);
               return stack.size() < 100;
             });
  return stack;
}

// libgcc's unwinder is the reference.
[[gnu::noinline]] void expect_the_same_callers() {
  std::array<void*, 100> theirs{};
  const int depth = backtrace(theirs.data(), theirs.size());
  const Addresses ours = walked_from_caller();
  ASSERT_GT(ours.size(), 5);
  ASSERT_GE(depth, ours.size());
  // From the outermost, since a sanitizer adds a frame of its own to theirs.
  for (std::size_t frame = 1; frame < ours.size(); ++frame)
    EXPECT_EQ(ours[ours.size() - frame], reinterpret_cast<std::uintptr_t>(theirs.at(depth - frame))) << frame;
}

[[gnu::noinline]] void from_a_realigned_frame_of_any_size(std::size_t bytes) {
  alignas(64) std::array<volatile char, 64> aligned{};
  auto* more = static_cast<volatile char*>(alloca(bytes));
  more[0] = aligned[0];
  expect_the_same_callers();
  aligned[1] = more[0];
}

}  // namespace

TEST(Walk, AgreesWithTheCompilersUnwinder) {
  expect_the_same_callers();
  from_a_realigned_frame_of_any_size(10);
  from_a_realigned_frame_of_any_size(100'000);
  std::array<int, 2> numbers{};
  std::qsort(numbers.data(), 2, sizeof(int), [](const void*, const void*) {
    expect_the_same_callers();
    return 0;
  });
}

#ifdef __x86_64__
// As in hand-written kernels: its table does not tell of the push, so the return address reads as 16.
extern "C" void call_with_a_wrong_table(void (*function)());
asm(R"(.text
call_with_a_wrong_table:
  .cfi_startproc
  push $16
  call *%rdi
  pop %rdi
  ret
  .cfi_endproc)");

TEST(Walk, EndsQuietlyAtAWrongTable) {
  static Addresses stack;
  call_with_a_wrong_table([] { stack = walked_from_caller(); });
  EXPECT_EQ(stack.back(), 16);
}
#endif

TEST(ModuleSnapshot, GivesRulesUntilAModuleIsUnloaded) {
  void* library = dlopen("libresolv.so.2", RTLD_NOW);
  ASSERT_NE(library, nullptr);
  const auto pc = reinterpret_cast<std::uintptr_t>(dlsym(library, "ns_get16"));
  snapshot_modules();
  EXPECT_EQ(rule_in_snapshot(pc).base, FrameRule::Base::from_sp);
  EXPECT_EQ(rule_in_snapshot(pc).base_offset, rule_at(pc).base_offset);
  dlclose(library);
  EXPECT_EQ(rule_in_snapshot(pc).base, rule_at(pc).base);
}

TEST(OwnStack, ReadsOnlyWhatIsMapped) {
  constexpr std::size_t kPage = 65536;
  auto* pages = static_cast<std::uintptr_t*>(
      mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const auto start = reinterpret_cast<std::uintptr_t>(pages);
  mprotect(reinterpret_cast<void*>(start + kPage), kPage, PROT_NONE);
  pages[1] = 42;
  OwnStack read = OwnStack::with_bounds();
  EXPECT_EQ(read(start + 8), 42);
  for (const std::uintptr_t address : {start + kPage, start + 1, std::uintptr_t{0}, ~std::uintptr_t{7}})
    EXPECT_EQ(read(address), std::nullopt);
  munmap(pages, 2 * kPage);
}

}  // namespace carpool
