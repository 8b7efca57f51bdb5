#include "runtime/front/references.h"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <string>

#include "common/sys/loaded_modules.h"
#include "common/sys/mpi_library.h"
#include "runtime/front/loaded_object.h"
#include "runtime/front/services.h"

namespace carpool::runtime {
namespace {

using Entries = std::vector<LoadedObject::Entry>;

// Those that lead to the front, and for which the global scope has nothing else.
Entries references_without_global_definition(const LoadedObject& object, const LoadedObject& front) {
  Entries entries = object.mpi_references();
  const bool has_any = !entries.empty();
  std::erase_if(entries, [&](const LoadedObject::Entry& entry) {
    return next_definition(entry.name) != nullptr || !front.holds(dlsym(RTLD_DEFAULT, entry.name)) ||
           entry.name == std::string_view(kOwnFunction);
  });
  // The program must not find our failed searches as its own last error.
  if (has_any) dlerror();
  return entries;
}

// Carpool serves the first MPI that the process loads. The loader's lock guards this.
bool is_served_mpi(const LoadedObject& library) {
  static constinit const std::string* first = nullptr;
  if (first == nullptr) first = new std::string(library.path());
  return *first == library.path();
}

[[maybe_unused]] void correct_references(const LoadedObject& object) {
  const LoadedObject front = LoadedObject::front();
  const Entries entries = references_without_global_definition(object, front);
  // What it depends on has been initialised, so this runs no constructor.
  void* scope =
      entries.empty() || *object.path() == '\0' ? nullptr : dlopen(object.path(), RTLD_LAZY | RTLD_NOLOAD);
  if (scope == nullptr) return;
  const std::optional<LoadedObject> mpi = LoadedObject::holding(dlsym(scope, MpiLibrary::kProbeSymbol));
  for (const LoadedObject::Entry& entry : entries) {
    void* own = dlsym(scope, entry.name);
    if (front.holds(own) || (mpi && mpi->holds(own) && is_served_mpi(*mpi))) continue;
    // A strong one may be for a library that came with the same dlopen, which the front will find.
    if (own != nullptr || entry.is_weak) object.write(entry, own);
  }
  dlclose(scope);
  dlerror();
}

}  // namespace

void clear_weak_references_of_all() {
  std::vector<LoadedObject> objects;
  for_each_module([&objects](const dl_phdr_info& module) {
    objects.emplace_back(module);
    return true;
  });
  const LoadedObject front = LoadedObject::front();
  for (const LoadedObject& object : objects) {
    for (const LoadedObject::Entry& entry : object.mpi_references()) {
      if (!entry.is_weak || !front.holds(reinterpret_cast<void*>(*entry.word))) continue;
      if (next_definition(entry.name) == nullptr && entry.name != std::string_view(kOwnFunction))
        object.write(entry, nullptr);
      dlerror();
    }
  }
}

void withdraw_definitions(const std::function<bool(const char* name)>& is_kept) {
  static constinit std::atomic<bool> has_begun = false;
  if (has_begun.exchange(true)) return;
  const LoadedObject front = LoadedObject::front();
  for (const LoadedObject::Entry& entry : front.mpi_definitions()) {
    if (entry.name != std::string_view(kOwnFunction) && !is_kept(entry.name)) front.write(entry, nullptr);
  }
  dlerror();
}

// The start-up code of every library calls this, if it exists, after relocation and before the constructors.
// It is meant for gprof. Unlike a wrapper of dlopen, it leaves the loader's search as it was.
// A sanitizer's runtime would not be ready for it.
#ifndef __SANITIZE_ADDRESS__
[[gnu::visibility("default")]] void on_object_loaded() asm("__gmon_start__");
void on_object_loaded() {
  const int old_errno = errno;
  if (const std::optional<LoadedObject> object = LoadedObject::holding(__builtin_return_address(0)))
    correct_references(*object);
  errno = old_errno;
}
#endif

}  // namespace carpool::runtime
