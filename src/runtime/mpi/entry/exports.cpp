#include <cstdarg>
#include <tuple>

#include "runtime/front/registers.h"
#include "runtime/mpi/entry/handlers.h"
#include "runtime/mpi/entry/targets.h"
#include "runtime/mpi/profile/decoders.h"
#include "runtime/mpi/state/process.h"
#include "runtime/profiler/start.h"

namespace carpool::runtime {
namespace {

using namespace decoders;

template <typename Parameter, typename Argument>
Parameter as_parameter(Argument argument) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return reinterpret_cast<Parameter>(argument);
  } else {
    return static_cast<Parameter>(argument);
  }
}

struct Wrapper {
  Export function;
  EntryPoint entry_point;
  CallKind kind;
};

// Whatever goes wrong in the recorder, the call is made.
template <typename Work>
void or_unrecorded(const Work& work) {
  try {
    work();
  } catch (const std::exception&) {
  }
}

template <typename Decoder, typename Function, typename... Arguments>
[[gnu::noinline]] int enter_slowly(const Registers& caller, Wrapper wrapper, Arguments... arguments) {
  void* target = known_target(wrapper.function, wrapper.entry_point).load(std::memory_order_acquire);
  const auto function = reinterpret_cast<Function>(
      target != nullptr ? target : find_target(wrapper.function, wrapper.entry_point));
  TimedCall call(caller, static_cast<std::uint16_t>(wrapper.function), wrapper.kind);
  if (!call) return function(arguments...);

  Decoder decoder;
  auto list = std::tie(arguments...);
  or_unrecorded([&] {
    decoder.before(call.description(), list);
    call.begin();
  });
  constexpr bool kPolls = requires { Decoder::found_nothing(list); };
  bool& was_unsuccessful = call.description().was_unsuccessful;
  if constexpr (kPolls) was_unsuccessful = Decoder::has_nothing_to_find(list);
  const int result = function(arguments...);
  if constexpr (kPolls) was_unsuccessful |= result == MPI_SUCCESS && Decoder::found_nothing(list);
  if (result != MPI_SUCCESS) return result;
  or_unrecorded([&] {
    decoder.after(call.description(), list);
    if (Process* process = call.description().bytes > 0 ? Process::running() : nullptr)
      call.description().memory = kind_of_memory_in(process->gpus(), arguments...);
  });
  return result;
}

// It counts as a call of no length, from the site of the polling loop.
[[gnu::noinline]] void record_last_poll(Wrapper wrapper) {
  TimedCall call(call_in_progress().caller, static_cast<std::uint16_t>(wrapper.function), wrapper.kind);
  if (call) or_unrecorded([&] { call.begin(); });
}

template <Wrapper At, typename Decoder, typename Function, typename... Arguments>
[[gnu::noinline]] int poll_untimed(Arguments... arguments) {
  const bool is_idle = Decoder::has_nothing_to_find(std::tie(arguments...));
  int result = MPI_SUCCESS;
  {
    // An error handler may throw.
    struct InCall {
      InCall() { call_in_progress().is_active.store(true, std::memory_order_release); }
      ~InCall() { call_in_progress().is_active.store(false, std::memory_order_release); }
    } in_call;
    result = reinterpret_cast<Function>(
        known_target(At.function, At.entry_point).load(std::memory_order_acquire))(arguments...);
  }
  if (result == MPI_SUCCESS && (is_idle || Decoder::found_nothing(std::tie(arguments...)))) [[likely]] {
    ++poll_loop().untimed;
  } else {
    record_last_poll(At);
  }
  return result;
}

template <Wrapper At, typename Decoder, typename Function, typename... Arguments>
[[gnu::always_inline]] inline int enter_recorded(void* target, Arguments... arguments) {
  if constexpr (At.kind == CallKind::poll) {
    if (target != nullptr &&
        poll_loop().skips_timing(callers_registers(), static_cast<std::uint16_t>(At.function)))
      return poll_untimed<At, Decoder, Function>(arguments...);
  }
  return enter_slowly<Decoder, Function>(callers_registers(), At, arguments...);
}

template <typename... Words>
[[gnu::noinline]] int enter_first(Wrapper wrapper, Words... words) {
  return reinterpret_cast<int (*)(Words...)>(find_target(wrapper.function, wrapper.entry_point))(words...);
}

template <typename Function>
struct Entry;

template <typename... Parameters>
struct Entry<int (*)(Parameters...)> {
  template <Wrapper At, typename Decoder, typename... Words>
  [[gnu::always_inline]] static int enter(Words... words) {
    void* target = known_target(At.function, At.entry_point).load(std::memory_order_acquire);
    if constexpr (!std::is_void_v<Decoder>) {
      if (ProfileState::active.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
        return enter_recorded<At, Decoder, int (*)(Parameters...)>(target,
                                                                   as_parameter<Parameters>(words)...);
    }
    return target != nullptr ? reinterpret_cast<int (*)(Words...)>(target)(words...)
                             : enter_first(At, words...);
  }
};

// A tool that finds PMPI_Init with RTLD_NEXT goes straight to the MPI, so the start follows that too.
template <auto Real, typename... Arguments>
int initialise(const char* name, Arguments... arguments) {
  bind_mpi();
  snapshot_process_before_mpi();
  void* tool = *name != 'P' ? next_tool(name) : nullptr;
  return start_after_init(
      (tool != nullptr ? reinterpret_cast<int (*)(Arguments...)>(tool) : mpi().*Real)(arguments...));
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name): each MPI
// names the parameters in its own way
#define CARPOOL_EXPORTED extern "C" [[gnu::visibility("default")]] int

#define CARPOOL_DEFINE_ONE(symbol, entry_point, name, arity, kind, ...)                                    \
  CARPOOL_EXPORTED entry_point##_##name(CARPOOL_PARAMETERS(arity)) asm(CARPOOL_SYMBOL(symbol));            \
  CARPOOL_EXPORTED entry_point##_##name(CARPOOL_PARAMETERS(arity)) {                                       \
    return Entry<decltype(&symbol)>::enter<Wrapper{Export::name, EntryPoint::entry_point, CallKind::kind}, \
                                           __VA_ARGS__>(CARPOOL_ARGUMENTS(arity));                         \
  }
#define CARPOOL_DEFINE(name, arity, kind, handler, ...)               \
  CARPOOL_DEFINE_ONE(MPI_##name, mpi, name, arity, kind, __VA_ARGS__) \
  CARPOOL_DEFINE_ONE(PMPI_##name, pmpi, name, arity, kind, __VA_ARGS__)
CARPOOL_EXPORTS(CARPOOL_DEFINE)

CARPOOL_EXPORTED MPI_Init(int* argc, char*** argv) { return initialise<&Mpi::Init>("MPI_Init", argc, argv); }
CARPOOL_EXPORTED PMPI_Init(int* argc, char*** argv) {
  return initialise<&Mpi::Init>("PMPI_Init", argc, argv);
}
CARPOOL_EXPORTED MPI_Init_thread(int* argc, char*** argv, int wanted, int* given) {
  return initialise<&Mpi::Init_thread>("MPI_Init_thread", argc, argv, wanted, given);
}
CARPOOL_EXPORTED PMPI_Init_thread(int* argc, char*** argv, int wanted, int* given) {
  return initialise<&Mpi::Init_thread>("PMPI_Init_thread", argc, argv, wanted, given);
}

// Other tools take a name and a few more words after the level. Registers hold them, whether given or not.
CARPOOL_EXPORTED MPI_Pcontrol(const int level, ...) {
  std::array<void*, 4> more{};
  va_list list;
  va_start(list, level);
  for (void*& word : more) word = va_arg(list, void*);
  va_end(list);
  return enter_recorded<Wrapper{Export::Pcontrol, EntryPoint::mpi, CallKind::marker}, Level,
                        decltype(&MPI_Pcontrol)>(nullptr, level, more[0], more[1], more[2], more[3]);
}
CARPOOL_EXPORTED PMPI_Pcontrol(const int level, ...) {
  return enter_recorded<Wrapper{Export::Pcontrol, EntryPoint::pmpi, CallKind::marker}, Level,
                        decltype(&PMPI_Pcontrol)>(nullptr, level);
}
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)

// For benchmarks and tests, to see which path their calls took.
CARPOOL_EXPORTED MPIX_Carpool_count(const char* name, long long* value) {
  Process* process = Process::running();
  const std::optional<std::uint64_t> count = process != nullptr ? process->count(name) : std::nullopt;
  if (count) *value = static_cast<long long>(*count);
  return count ? MPI_SUCCESS : MPI_ERR_ARG;
}

}  // namespace carpool::runtime
