#include "host_mpi/loaded_objects.h"

#include <link.h>

namespace carpool {

std::vector<std::string> loaded_objects() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* list) {
        if (*object->dlpi_name != '\0')
          static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::uint64_t objects_ever_loaded() {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t /*size*/, void* result) {
        *static_cast<std::uint64_t*>(result) = first->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace carpool
