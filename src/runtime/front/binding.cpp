#include "runtime/front/binding.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>

#include "common/back_ends.h"
#include "common/format.h"
#include "common/sys/loaded_objects.h"
#include "common/sys/mpi_library.h"
#include "runtime/front/missing_functions.h"
#include "runtime/front/services.h"
#include "runtime/front/stand_aside.h"

namespace carpool::runtime {
namespace {

int fail_for_lack_of_function() {
  // The classes differ between MPIs, but only success is zero in all of them.
  constexpr int kOtherError = 16;
  return kOtherError;
}

Dl_info object_at(const void* address) {
  Dl_info object{};
  dladdr(address, &object);
  return object;
}

Dl_info front_object() { return object_at(reinterpret_cast<void*>(fail_for_lack_of_function)); }

bool is_in_front(const void* address) { return object_at(address).dli_fbase == front_object().dli_fbase; }

// The path may be a link, or relative to a directory that the program leaves.
const std::filesystem::path& folder_of_front() {
  static const auto& folder = *new std::filesystem::path([] {
    std::error_code unreadable;
    return std::filesystem::canonical(front_object().dli_fname, unreadable).parent_path();
  }());
  return folder;
}

void* definition_without_carpool(const char* name) {
  void* next = next_definition(name);
  return next != nullptr ? next : find_in_private_scopes(name);
}

// Null if the program runs on without Carpool. Threads may call this at once, and the loader gives them the
// same back end. A lock of ours could deadlock with the loader's, under which a constructor may call the MPI.
void* load_back_end() {
  const std::optional<MpiLibrary> library = MpiLibrary::find();
  if (!library) {
    withdraw_functions(definition_without_carpool, Withdraw::from_loaded_objects);
    stand_aside("the program runs on an MPI that Carpool does not know");
    return nullptr;
  }
  withdraw_functions(
      [&library](const char* name) {
        void* next = next_definition(name);
        return next != nullptr ? next : library->function(name);
      },
      Withdraw::for_good);
  const std::string interface = library->interface();
  const BackEnd* back_end = back_end_for(interface);
  if (back_end == nullptr) {
    stand_aside(interface.empty()
                    ? formatted("the program runs on {}, which Carpool does not know", library->version())
                    : formatted("the program runs on {}, but this Carpool has back ends only for {}",
                                library->version(), describe_back_ends()));
    return nullptr;
  }
  const std::filesystem::path path = back_end->library_in(folder_of_front());
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  // Other ranks may have loaded theirs, and would wait for this one for ever.
  if (handle == nullptr) end_job(formatted("cannot load its back end: {}; install Carpool again", dlerror()));
  return handle;
}

[[gnu::constructor]] void prepare_front() {
  // Of two installations that are both preloaded, the first does the work.
  if (void* first = dlsym(RTLD_DEFAULT, kOwnFunction); first != nullptr && !is_in_front(first))
    return withdraw_functions([](const char* /*name*/) { return nullptr; }, Withdraw::for_good);
  folder_of_front();
  withdraw_functions(next_definition, is_mpi_linked() ? Withdraw::for_good : Withdraw::from_loaded_objects);
}

}  // namespace

void* next_definition(const char* name) {
  // The loader goes by the return address, so this must not be a jump.
  void* volatile next = dlsym(RTLD_NEXT, name);
  return next;
}

Target target_of(const char* name) {
  static constinit std::atomic<bool> has_chosen = false;
  static constinit std::atomic<void*> back_end = nullptr;
  if (!has_chosen) {
    if (!MpiLibrary::find() && definition_without_carpool(name) == nullptr)
      return {reinterpret_cast<void*>(fail_for_lack_of_function), false};
    back_end = load_back_end();
    has_chosen = true;
  }
  void* address = nullptr;
  if (back_end != nullptr) {
    // The back end depends on the front, where the search goes on.
    address = dlsym(back_end, name);
    if (address == nullptr || is_in_front(address)) address = next_definition(name);
    if (address == nullptr) address = MpiLibrary::find()->function(name);
  } else {
    address = definition_without_carpool(name);
  }
  return {address != nullptr ? address : reinterpret_cast<void*>(fail_for_lack_of_function), true};
}

}  // namespace carpool::runtime
