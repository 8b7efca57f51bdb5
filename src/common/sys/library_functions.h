#pragma once

#include <dlfcn.h>

#include "common/error.h"
#include "common/format.h"

namespace carpool {

// Fills in a table of functions from a library, and remembers whether all were there.
class LibraryFunctions {
 public:
  explicit LibraryFunctions(void* library) : library_(library) {}

  struct Found {
    void* address;
    template <typename Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  Found if_there(const char* name) const { return {dlsym(library_, name)}; }
  Found needed(const char* name) {
    const Found found = if_there(name);
    has_all_ &= found.address != nullptr;
    return found;
  }
  bool has_all() const { return has_all_; }

 private:
  void* library_;
  bool has_all_ = true;
};

// The drivers of all GPUs give 0 for success.
inline void check_driver(int result, const char* function) {
  if (result != 0) throw Error(formatted("the GPU driver's {} failed with {}", function, result));
}

}  // namespace carpool
