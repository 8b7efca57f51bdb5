#include "common/sys/loaded_objects.h"

#include <dlfcn.h>

#include "common/sys/loaded_modules.h"

namespace carpool {

std::vector<std::string> loaded_objects() {
  std::vector<std::string> paths;
  for_each_module([&paths](const dl_phdr_info& object) {
    if (*object.dlpi_name != '\0') paths.emplace_back(object.dlpi_name);
    return true;
  });
  return paths;
}

void* find_in_private_scopes(const char* name) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(find_in_private_scopes), &own);
  for (const std::string& path : loaded_objects()) {
    void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    void* found = dlsym(handle, name);
    dlclose(handle);
    if (Dl_info owner{}; found != nullptr && dladdr(found, &owner) != 0 && owner.dli_fbase != own.dli_fbase)
      return found;
  }
  return nullptr;
}

std::uint64_t objects_ever_loaded() {
  std::uint64_t count = 0;
  for_each_module([&count](const dl_phdr_info& first) {
    count = first.dlpi_adds;
    return false;
  });
  return count;
}

}  // namespace carpool
