// For tests whose reference is the MPI's own result, since that is the promise.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "bench/implementation.h"
#include "support/job.h"

namespace carpool::testing {

// Those that this MPI has, and in which Carpool can serve a call.
inline std::vector<carpool::Form> served_forms() {
  if (!has_progress_hook()) return {carpool::Form::blocking};
  return {carpool::Form::blocking,
          carpool::Form::nonblocking CARPOOL_IF_PERSISTENT(, carpool::Form::persistent)};
}

// Makes a call once through the MPI and once through Carpool, each on a result buffer that starts as
// `before`. `call` gets that buffer, and a function to which it passes the call's forms and arguments.
void expect_the_mpis_result(carpool::Form form, const Bytes& before, const auto& call,
                            std::size_t compared = SIZE_MAX) {
  const auto result_of = [&](const Implementation& impl) {
    Bytes result = before;
    result.reserve(1);  // So that its address is not null.
    MPI_Request request = MPI_REQUEST_NULL;
    call(result.data(), [&](auto forms, auto... arguments) {
      EXPECT_EQ(forms.run(impl, form, request, arguments...), MPI_SUCCESS);
    });
    if (request != MPI_REQUEST_NULL) impl.Request_free(&request);
    result.resize(std::min(compared, result.size()));
    return result;
  };
  const Bytes expected = result_of(the_mpi());
  EXPECT_TRUE(result_of(carpool_itself()) == expected) << "form " << static_cast<int>(form);
}

}  // namespace carpool::testing
