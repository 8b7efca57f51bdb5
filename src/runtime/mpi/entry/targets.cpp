#include "runtime/mpi/entry/targets.h"

#include <dlfcn.h>

#include <type_traits>

#include "runtime/mpi/collectives/alltoall.h"
#include "runtime/mpi/collectives/hierarchical.h"
#include "runtime/mpi/entry/foreign_mpi.h"
#include "runtime/mpi/entry/handlers.h"
#include "runtime/mpi/host/library.h"
#include "runtime/mpi/requests/completion.h"

namespace carpool::runtime {
namespace {

// What Carpool stands before at each door: the next tool's function, and the MPI's own.
constinit std::array<std::array<std::atomic<void*>, 2>, kExportNames.size()> next_functions{};

std::atomic<void*>& next_function(Export function, Door door) {
  return next_functions.at(static_cast<std::size_t>(function)).at(static_cast<std::size_t>(door));
}

template <Export Function, Door At, typename Work, typename... Arguments>
int do_work(Arguments... arguments) {
  void* next = next_function(Function, At).load(std::memory_order_relaxed);
  return Work::run(reinterpret_cast<int (*)(Arguments...)>(next), arguments...);
}

// A tool may take a call straight to the MPI, which would then wait for an idle handle, or free it behind our
// back. So these works stand before the tool as well. There they leave the waiting to it.
template <typename Work>
struct BeforeTool : std::type_identity<void> {};
template <Awaits What, Reports How>
struct BeforeTool<Completion<What, How>> : std::type_identity<Completion<Awaits::some, How>> {};
template <>
struct BeforeTool<Inquiry> : std::type_identity<Inquiry> {};
template <>
struct BeforeTool<Release> : std::type_identity<Release> {};

template <Export Function, Door At, typename Work, typename... Arguments>
void* address_of_work(int (* /*signature*/)(Arguments...)) {
  if constexpr (std::is_void_v<Work>) {
    return nullptr;
  } else {
    return reinterpret_cast<void*>(do_work<Function, At, Work, Arguments...>);
  }
}

struct Row {
  const char* symbol;  // That of the PMPI door. The other lacks its first letter.
  std::array<void*, 2> works;
};

const Row& row_of(Export function) {
#define CARPOOL_ROW(name, arity, kind, work, ...)                                                  \
  Row{CARPOOL_SYMBOL(PMPI_##name),                                                                 \
      {address_of_work<Export::name, Door::mpi, BeforeTool<work>::type>(decltype(&PMPI_##name){}), \
       address_of_work<Export::name, Door::pmpi, work>(decltype(&PMPI_##name){})}},
  static const std::array<Row, kExportNames.size()> rows{CARPOOL_EXPORTS(CARPOOL_ROW)
                                                             Row{"PMPI_Pcontrol", {}}};
#undef CARPOOL_ROW
  return rows.at(static_cast<std::size_t>(function));
}

}  // namespace

void* next_tool(const char* name) {
  void* next = dlsym(RTLD_NEXT, name);
  const std::optional<MpiLibrary> library = MpiLibrary::find();
  return library && library->defines(next) ? nullptr : next;
}

void* find_target(Export function, Door door) {
  const Row& row = row_of(function);
  if (!is_our_mpi()) {
    stand_aside();
    void* foreign = foreign_function(door == Door::mpi ? row.symbol + 1 : row.symbol);
    known_target(function, door).store(foreign, std::memory_order_release);
    return foreign;
  }
  void* tool = door == Door::mpi ? next_tool(row.symbol + 1) : nullptr;
  const Door way = tool != nullptr ? Door::mpi : Door::pmpi;
  void* next = tool != nullptr ? tool : real_function(row.symbol);
  next_function(function, way).store(next, std::memory_order_relaxed);
  void* work = row.works.at(static_cast<std::size_t>(way));
  void* target = work != nullptr ? work : next;
  known_target(function, door).store(target, std::memory_order_release);
  return target;
}

}  // namespace carpool::runtime
