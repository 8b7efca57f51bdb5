#pragma once

#include <map>

#include "bench/workload.h"
#include "common/error.h"

namespace carpool::bench {

// A workload that makes one call in the form of its case.
class AnyFormWorkload : public Workload {
 public:
  ~AnyFormWorkload() override { free_requests(); }

 protected:
  AnyFormWorkload(const World& world, BenchCase bench_case) : Workload(world), case_(bench_case) {}

  const BenchCase& bench_case() const { return case_; }
  Operation collective() const { return blocking_form(case_.operation); }

  // Each rank in turn, but a persistent request keeps its own.
  int root() const {
    if (form_of(case_.operation) == Form::persistent) return 0;
    return static_cast<int>(calls() % static_cast<std::uint64_t>(world().ranks));
  }

  void run(const Implementation& impl, auto forms, auto... arguments) {
    MPI_Request& request = requests_.try_emplace(&impl, MPI_REQUEST_NULL).first->second;
    if (forms.run(impl, form_of(case_.operation), request, arguments..., comm()) != MPI_SUCCESS)
      throw Error("this MPI has no such call");
  }

  void free_requests() {
    for (auto& [impl, request] : requests_) {
      if (request != MPI_REQUEST_NULL) impl->Request_free(&request);
    }
  }

 private:
  BenchCase case_;
  std::map<const Implementation*, MPI_Request> requests_;
};

}  // namespace carpool::bench
