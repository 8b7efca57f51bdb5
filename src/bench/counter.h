// For benchmarks and tests, to see which path their calls took.
#pragma once

#include <dlfcn.h>

#include <string>

#include "common/error.h"

namespace carpool::bench {

// One of libcarpool's counters on this rank.
inline long long carpool_count(const char* name) {
  static auto* const count =
      reinterpret_cast<int (*)(const char*, long long*)>(dlsym(RTLD_DEFAULT, "MPIX_Carpool_count"));
  if (count == nullptr) throw Error("libcarpool is not loaded; start this with 'carpool bench'");
  long long value = 0;
  if (count(name, &value) != 0) throw Error(std::string("libcarpool has no counter ") + name);
  return value;
}

// How far it has moved since this was made.
class Counter {
 public:
  explicit Counter(const char* name) : name_(name), start_(carpool_count(name)) {}
  long long gain() const { return carpool_count(name_) - start_; }

 private:
  const char* name_;
  long long start_;
};

}  // namespace carpool::bench
