#include "host_mpi/mpi_settings.h"

#include <optional>

#include "host_mpi/library.h"
#include "host_mpi/real_mpi.h"

namespace carpool {
namespace {

// For MPICH, whose switches are ints too.
std::optional<int> control_variable(const char* name) {
  int index = 0;
  int count = 0;
  MPI_T_cvar_handle handle{};
  if (mpi().T_cvar_get_index(name, &index) != MPI_SUCCESS ||
      mpi().T_cvar_handle_alloc(index, nullptr, &handle, &count) != MPI_SUCCESS)
    return std::nullopt;
  int value = 0;
  const bool is_read = count == 1 && mpi().T_cvar_read(handle, &value) == MPI_SUCCESS;
  mpi().T_cvar_handle_free(&handle);
  return is_read ? std::optional(value) : std::nullopt;
}

}  // namespace

MpiSettings MpiSettings::read() {
  if (kIsOpenMpi) {
    // MPI_T would open every component, which takes Open MPI a fifth of a second.
    const auto* is_on = static_cast<const bool*>(MpiLibrary::find()->variable("ompi_ftmpi_enabled"));
    return {.tolerates_faults = is_on != nullptr && *is_on};
  }
  constexpr int kUsualCountedCalls = 5;
  // MPIDI_OFI_retry_progress runs the hooks whenever the retries left are a multiple of this.
  constexpr int kRetriesBetweenHooks = 256;
  MpiSettings settings{.counted_calls = kUsualCountedCalls};
  if (int level = 0; mpi().T_init_thread(MPI_THREAD_MULTIPLE, &level) != MPI_SUCCESS) return settings;
  const int retries = control_variable("MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY").value_or(-1);
  settings = {control_variable("MPIR_CVAR_ENABLE_FT").value_or(0) != 0,
              retries > kRetriesBetweenHooks || (retries <= 0 && retries % kRetriesBetweenHooks == 0),
              control_variable("MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD").value_or(kUsualCountedCalls)};
  mpi().T_finalize();
  return settings;
}

}  // namespace carpool
