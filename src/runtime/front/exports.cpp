// The MPI functions of libcarpool.so. Each jumps to its target and leaves no frame, so the back end sees the
// program as its caller. For that, this file is always optimised.
#include <atomic>

#include "runtime/front/binding.h"
#include "runtime/front/registers.h"
#include "runtime/mpi/entry/table.h"

namespace carpool::runtime {
namespace {

template <const char* Name, typename... Words>
struct Stub {
  using Function = int (*)(Words...);

  static int bind_and_call(Words... words) {
    const Target found = target_of(Name);
    const auto function = reinterpret_cast<Function>(found.address);
    if (found.is_final) target.store(function, std::memory_order_release);
    return function(words...);
  }

  static inline constinit std::atomic<Function> target = bind_and_call;
};

template <const char* Name, typename... Words>
[[gnu::always_inline]] inline int pass_on(Words... words) {
  return Stub<Name, Words...>::target.load(std::memory_order_acquire)(words...);
}

}  // namespace

#define CARPOOL_IF_LARGE_COUNTS(...) __VA_ARGS__
#define CARPOOL_IF_MPI_4(...) __VA_ARGS__
#define CARPOOL_IF_MPI_4_1(...) __VA_ARGS__
#define CARPOOL_IF_PERSISTENT(...) __VA_ARGS__

// NOLINTBEGIN(bugprone-macro-parentheses, modernize-avoid-c-arrays): a name is a template's argument
#define CARPOOL_STUB(symbol, arity)                                                 \
  extern "C" [[gnu::visibility("default")]] int symbol(CARPOOL_PARAMETERS(arity)) { \
    static constexpr char kName[] = #symbol;                                        \
    return pass_on<kName>(CARPOOL_ARGUMENTS(arity));                                \
  }
#define CARPOOL_STUBS(name, arity, ...) CARPOOL_STUB(MPI_##name, arity) CARPOOL_STUB(PMPI_##name, arity)
CARPOOL_EXPORTS(CARPOOL_STUBS)
CARPOOL_STUBS(Init, 2)
CARPOOL_STUBS(Init_thread, 4)
CARPOOL_STUB(MPIX_Carpool_count, 2)

// Open MPI 4 has the persistent collectives as an extension.
#define CARPOOL_EXTENSION(name, arity) CARPOOL_STUB(MPIX_##name, arity) CARPOOL_STUB(PMPIX_##name, arity)
#undef CARPOOL_CALL
#undef CARPOOL_COLLECTIVE
#define CARPOOL_CALL(...)
#define CARPOOL_COLLECTIVE(X, name, nonblocking, comm, arity, plus_1, plus_2, ...) X(name##_init, plus_2)
CARPOOL_COLLECTIVES(CARPOOL_EXTENSION)
CARPOOL_EXTENSION(Barrier_init, 3)

// Other tools take a name and a few more words after the level. Registers hold them, whether given or not.
#define CARPOOL_VARIADIC_STUB(symbol)                                              \
  extern "C" [[gnu::visibility("default")]] int symbol(CARPOOL_PARAMETERS(5)) {    \
    static constexpr char kName[] = #symbol;                                       \
    static constinit std::atomic<void*> known = nullptr;                           \
    void* target = known.load(std::memory_order_acquire);                          \
    if (target == nullptr) {                                                       \
      const Target found = target_of(kName);                                       \
      target = found.address;                                                      \
      if (found.is_final) known.store(target, std::memory_order_release);          \
    }                                                                              \
    return reinterpret_cast<int (*)(Register, ...)>(target)(CARPOOL_ARGUMENTS(5)); \
  }
CARPOOL_VARIADIC_STUB(MPI_Pcontrol)
CARPOOL_VARIADIC_STUB(PMPI_Pcontrol)
// NOLINTEND(bugprone-macro-parentheses, modernize-avoid-c-arrays)

}  // namespace carpool::runtime
