#include "runtime/mpi/host/mpi_settings.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string>

#include "common/text.h"
#include "runtime/mpi/host/library.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {
namespace {

// Not through MPI_T, whose start and end leave MPICH 4.0 with a broken lock. The last spelling wins.
std::string control_variable(const std::string& name) {
  std::string value;
  for (const char* prefix : {"MPICH_", "MPIR_PARAM_", "MPIR_CVAR_"}) {
    if (const char* text = std::getenv((prefix + name).c_str())) value = lower_case(trimmed(text));
  }
  return value;
}

int control_number(const std::string& name, int usual) {
  const std::string text = control_variable(name);
  std::from_chars(text.data(), text.data() + text.size(), usual);
  return usual;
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
  const int retries = control_number("CH4_OFI_MAX_EAGAIN_RETRY", -1);
  return {starts_with_any(control_variable("ENABLE_FT"), {"1", "yes", "true", "on", "enable"}),
          retries > kRetriesBetweenHooks || (retries <= 0 && retries % kRetriesBetweenHooks == 0),
          std::max(0, control_number("POSIX_NUM_COLLS_THRESHOLD", kUsualCountedCalls))};
}

}  // namespace carpool::runtime
