#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "common/non_movable.h"
#include "common/operation.h"
#include "support/array.h"

namespace carpool::testing {

// One all-to-all call, checked byte for byte, gaps included.
struct AlltoallSpec {
  Sizes sizes;                 // In units.
  std::size_t unit_bytes = 1;  // A multiple of the size of both types.
  MPI_Datatype send_type = MPI_BYTE;
  MPI_Datatype receive_type = MPI_BYTE;
  MPI_Comm comm = MPI_COMM_WORLD;
  bool listed = false;        // Alltoallv even for equal blocks.
  bool large_counts = false;  // The _c form, where the MPI has it.
  bool typed = false;         // Alltoallw. Every other block is one element of a type that is freed at once.
  Form form = Form::blocking;

  void run_on_any_path() const;
  // Also asserts that Carpool served it. Not for threads, since the counters are the process's.
  void run() const;
};

// Runs an AlltoallSpec step by step.
class AlltoallCall : NonMovable {
 public:
  // Makes the call, which starts it unless it is persistent.
  explicit AlltoallCall(const AlltoallSpec& spec);
  ~AlltoallCall();

  // Gives a persistent call new bytes to send.
  void refill();
  // After the call has ended.
  void check();
  void wait_and_check();

  MPI_Request request = MPI_REQUEST_NULL;

 private:
  AlltoallSpec spec_;
  int rank_;
  std::uint64_t fills_ = 0;
  Array send_;
  Array receive_;
  Array expected_;
  std::array<std::deque<Type>, 2> own_types_;
};

}  // namespace carpool::testing
