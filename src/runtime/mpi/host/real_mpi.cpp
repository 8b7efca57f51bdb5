#include "runtime/mpi/host/real_mpi.h"

#include <dlfcn.h>

#include <new>

#include "common/sys/loaded_objects.h"
#include "runtime/mpi/host/predefined.h"

namespace carpool::runtime {
namespace {

// Stands in for a function that the program's MPI is too old to have, as Open MPI 4 lacks those of 5.
template <typename... Arguments>
int unsupported(Arguments... /*arguments*/) {
  return MPI_ERR_UNSUPPORTED_OPERATION;
}

template <typename... Arguments>
void bind(int (*&function)(Arguments...), void* address) {
  function =
      address != nullptr ? reinterpret_cast<int (*)(Arguments...)>(address) : unsupported<Arguments...>;
}

void* or_unsupported(void* address) {
  return address != nullptr ? address : reinterpret_cast<void*>(unsupported<>);
}

Mpi bind_mpi(const MpiLibrary& library) {
  Mpi table{};
#define CARPOOL_BIND(name) bind(table.name, library.function("PMPI_" #name));
  CARPOOL_FUNCTIONS(CARPOOL_BIND)
#undef CARPOOL_BIND
  table.Comm_is_revoked =
      reinterpret_cast<int (*)(MPI_Comm, int*)>(library.function("PMPIX_Comm_is_revoked"));
  table.comm_world = MPI_COMM_WORLD;
  table.comm_self = MPI_COMM_SELF;
  table.comm_null = MPI_COMM_NULL;
  table.byte = MPI_BYTE;
  table.int64 = MPI_INT64_T;
  table.datatype_null = MPI_DATATYPE_NULL;
  table.errors_return = MPI_ERRORS_RETURN;
  table.sum = MPI_SUM;
  table.bitwise_or = MPI_BOR;
  table.max = MPI_MAX;
  table.op_null = MPI_OP_NULL;
  table.request_null = MPI_REQUEST_NULL;
  table.win_null = MPI_WIN_NULL;
  return table;
}

}  // namespace

bool is_our_mpi() {
  static const bool is_ours = [] {
    const std::optional<MpiLibrary> library = MpiLibrary::find();
    if (!library || !library->has_our_abi() ||
        (MPI_VERSION >= 4 && library->function("PMPI_Alltoall_c") == nullptr))
      return false;
    bound_mpi = bind_mpi(*library);
    return true;
  }();
  return is_ours;
}

void* real_function(const char* name) {
  static const MpiLibrary library = MpiLibrary::find().value();
  return or_unsupported(library.function(name));
}

void* foreign_function(const char* name) {
  void* next = dlsym(RTLD_NEXT, name);
  return or_unsupported(next != nullptr ? next : find_in_private_scopes(name));
}

int code_of_current_exception() {
  try {
    throw;
  } catch (const MpiError& error) {
    return error.code();
  } catch (const std::bad_alloc&) {
    return MPI_ERR_NO_MEM;
  } catch (const std::exception& error) {
    warn(error.what());
    let_warning_arrive();
    return MPI_ERR_INTERN;
  }
}

}  // namespace carpool::runtime
