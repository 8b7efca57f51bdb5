#include <gtest/gtest.h>

#include <numeric>
#include <utility>

#include "support/alltoall_call.h"

namespace carpool::testing {

class Errors : public ::testing::Test {
 protected:
  Errors() {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    std::iota(displacements.begin(), displacements.end(), 0);
  }
  ~Errors() override {
    MPI_Comm_free(&comm);
    set_fallback_handler(MPI_ERRORS_ARE_FATAL);
  }

  // For errors that the MPI raises on no communicator of the call's.
  static void set_fallback_handler(MPI_Errhandler handler) {
    for (MPI_Comm fallback : {MPI_COMM_WORLD, MPI_COMM_SELF}) MPI_Comm_set_errhandler(fallback, handler);
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): the MPI sets the signature
  static void note_error(MPI_Comm* /*comm*/, int* code, ...) { classes_handled.push_back(class_of(*code)); }

  static int class_of(int code) {
    int error_class = 0;
    MPI_Error_class(code, &error_class);
    return error_class;
  }

  template <typename Function, typename... Arguments>
  void expect_as_the_mpi(Function ours, const char* name, Arguments... arguments) {
    expect_call_as_the_mpi(ours, name, arguments..., comm);
  }

  template <typename Function, typename... Arguments>
  static void expect_call_as_the_mpi(Function ours, const char* name, Arguments... arguments) {
    classes_handled.clear();
    // MPICH 5 gives MPI_SUCCESS once a handler of the user's has run.
    const int result = class_of(reinterpret_cast<Function>(function_of_the_mpi(name))(arguments...));
    ASSERT_EQ(classes_handled.size(), 1U) << name;
    EXPECT_EQ(class_of(ours(arguments...)), result);
    EXPECT_EQ(classes_handled, std::vector(2, classes_handled.front()));
  }

  void expect_still_served() { AlltoallSpec{{Spread::mixed, 50'000, 1}, 1, MPI_BYTE, MPI_BYTE, comm}.run(); }

  static inline std::vector<int> classes_handled;
  MPI_Comm comm = MPI_COMM_NULL;
  std::vector<int> sent = std::vector(2 * static_cast<std::size_t>(size_of()), 7);
  std::vector<int> received = std::vector(2 * static_cast<std::size_t>(size_of()), -1);
  std::vector<int> ones = std::vector(size_of(), 1);
  std::vector<int> displacements = std::vector(size_of(), 0);
};

// One rank alone may make a call that is refused, before or after the set-up.
TEST_F(Errors, ReachTheUsersHandlerWithTheMpisClass) {
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(1, MPI_INT, &uncommitted);
  std::vector<int> last_negative = ones;
  last_negative.back() = -1;
  const auto alltoall = [this](auto... arguments) {
    expect_as_the_mpi(MPI_Alltoall, "PMPI_Alltoall", arguments...);
  };
  for (int round = 0; round < 2; ++round) {
    if (rank_in() == 0) {
      alltoall(sent.data(), -1, MPI_INT, received.data(), 1, MPI_INT);
      alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_DATATYPE_NULL);
      alltoall(sent.data(), 0, MPI_DATATYPE_NULL, received.data(), 0, MPI_INT);
      alltoall(sent.data(), 1, uncommitted, received.data(), 1, MPI_INT);
      expect_as_the_mpi(MPI_Alltoallv, "PMPI_Alltoallv", sent.data(), ones.data(), displacements.data(),
                        MPI_INT, received.data(), last_negative.data(), displacements.data(), MPI_INT);
    }
    expect_still_served();
  }
  MPI_Type_free(&uncommitted);
}

TEST_F(Errors, OfTheOtherCallsAreTheMpisToo) {
  const std::vector<MPI_Datatype> ints(size_of(), MPI_INT);
  std::vector<MPI_Datatype> last_null = ints;
  last_null.back() = MPI_DATATYPE_NULL;
  std::vector<int> last_negative = ones;
  last_negative.back() = -1;
  int* from = sent.data();
  int* to = received.data();
  expect_still_served();
  if (rank_in() == 0) {
    for (const auto& [counts, types] :
         {std::pair(&last_negative, &ints), std::pair(&ones, &std::as_const(last_null))}) {
      expect_as_the_mpi(MPI_Alltoallw, "PMPI_Alltoallw", from, ones.data(), displacements.data(), ints.data(),
                        to, counts->data(), displacements.data(), types->data());
    }
    expect_as_the_mpi(MPI_Allgather, "PMPI_Allgather", from, -1, MPI_INT, to, 1, MPI_INT);
    expect_as_the_mpi(MPI_Allgather, "PMPI_Allgather", from, 1, MPI_INT, to, 1, MPI_DATATYPE_NULL);
    expect_as_the_mpi(MPI_Allgatherv, "PMPI_Allgatherv", from, -1, MPI_INT, to, ones.data(),
                      displacements.data(), MPI_INT);
    expect_as_the_mpi(MPI_Bcast, "PMPI_Bcast", to, 1, MPI_INT, size_of());
    expect_as_the_mpi(MPI_Bcast, "PMPI_Bcast", to, -1, MPI_INT, 0);
#ifdef OPEN_MPI  // MPICH 5 by itself copies past the buffer.
    expect_as_the_mpi(MPI_Allreduce, "PMPI_Allreduce", from, to, -1, MPI_INT, MPI_SUM);
#endif
    expect_as_the_mpi(MPI_Allreduce, "PMPI_Allreduce", from, to, 1, MPI_INT, MPI_OP_NULL);
    expect_as_the_mpi(MPI_Allreduce, "PMPI_Allreduce", from, to, 1, MPI_FLOAT, MPI_BAND);
    MPI_Request request = MPI_REQUEST_NULL;
    expect_call_as_the_mpi(MPI_Ialltoall, "PMPI_Ialltoall", from, -1, MPI_INT, to, 1, MPI_INT, comm,
                           &request);
    expect_call_as_the_mpi(MPI_Ialltoallv, "PMPI_Ialltoallv", from, ones.data(), displacements.data(),
                           MPI_INT, to, ones.data(), displacements.data(), MPI_DATATYPE_NULL, comm, &request);
    expect_call_as_the_mpi(MPI_Alltoall_init, CARPOOL_SYMBOL(PMPI_Alltoall_init), from, 1, MPI_DATATYPE_NULL,
                           to, 1, MPI_INT, comm, MPI_INFO_NULL, &request);
  }
  expect_still_served();
}

TEST_F(Errors, AnAllgatherWithTooSmallAReceiveCountIsATruncation) {
  EXPECT_EQ(class_of(MPI_Allgather(sent.data(), 2, MPI_INT, received.data(), 1, MPI_INT, comm)),
            MPI_ERR_TRUNCATE);
  EXPECT_EQ(received[size_of()], -1);
  expect_still_served();
}

class PendingErrors : public Errors {
 protected:
  void SetUp() override {
    if (size_of() == 1 || !has_progress_hook()) GTEST_SKIP();
    if (rank_in() == size_of() - 1) counts.front() = 2;
    classes_handled.clear();
    MPI_Ialltoallv(sent.data(), counts.data(), displacements.data(), MPI_INT, received.data(), ones.data(),
                   displacements.data(), MPI_INT, comm, &requests[1]);
  }

  void expect_on_rank_0(int result, int error_class) {
    EXPECT_EQ(class_of(result), rank_in() == 0 ? error_class : MPI_SUCCESS);
    EXPECT_EQ(classes_handled, std::vector<int>(rank_in() == 0 ? 1 : 0, MPI_ERR_TRUNCATE));
    expect_still_served();
  }

  std::vector<int> counts = ones;
  std::array<MPI_Request, 2> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  std::array<MPI_Status, 2> statuses{};
};

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): SetUp has started the request
TEST_F(PendingErrors, ReachTheHandlerOfTheirCommunicator) {
  expect_on_rank_0(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
}

TEST_F(PendingErrors, AppearInTheStatusOfTheirRequest) {
  expect_on_rank_0(MPI_Waitall(2, requests.data(), statuses.data()), MPI_ERR_IN_STATUS);
  if (rank_in() == 0) {
    EXPECT_EQ(std::pair(statuses[0].MPI_ERROR, statuses[1].MPI_ERROR), std::pair(0, 0 + MPI_ERR_TRUNCATE));
  }
}

TEST_F(PendingErrors, AppearInTheStatusAtTheirIndex) {
  int count = 0;
  expect_on_rank_0(MPI_Waitsome(2, requests.data(), &count, std::array<int, 2>().data(), statuses.data()),
                   MPI_ERR_IN_STATUS);
  EXPECT_EQ(statuses[0].MPI_ERROR == MPI_ERR_TRUNCATE, rank_in() == 0);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

TEST_F(Errors, ANullCommunicatorAndAMisplacedInPlaceAreTheMpisToReport) {
  set_fallback_handler(MPI_ERRORS_RETURN);
  EXPECT_EQ(class_of(MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, MPI_COMM_NULL)),
            MPI_ERR_COMM);
  EXPECT_NE(MPI_Alltoall(sent.data(), 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, MPI_COMM_WORLD), MPI_SUCCESS);
}

TEST_F(Errors, AnAlltoallWithTooSmallAReceiveCountIsATruncation) {
  for (const int count : {1, 0}) {
    EXPECT_EQ(class_of(MPI_Alltoall(sent.data(), 2, MPI_INT, received.data(), count, MPI_INT, comm)),
              MPI_ERR_TRUNCATE);
    EXPECT_EQ(received[size_of()], -1);
    expect_still_served();
  }
}

TEST_F(Errors, ABlockLongerThanExpectedIsCutAndReportedByItsReceiver) {
  if (size_of() == 1) GTEST_SKIP();
  std::vector<int> counts = ones;
  if (rank_in() == size_of() - 1) counts.front() = 2;
  classes_handled.clear();
  const int result = MPI_Alltoallv(sent.data(), counts.data(), displacements.data(), MPI_INT, received.data(),
                                   ones.data(), displacements.data(), MPI_INT, comm);
  EXPECT_EQ(class_of(result), rank_in() == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
  EXPECT_EQ(classes_handled.size(), rank_in() == 0 ? 1U : 0U);
  EXPECT_EQ(received[size_of()], -1);
  expect_still_served();
}

// The last rank sends to the first, over every protocol. MPI_COMM_WORLD's handler would end the job.
TEST_F(Errors, TheSendersCountAloneChoosesTheProtocol) {
  if (size_of() == 1) GTEST_SKIP();
  const int last = size_of() - 1;
  const std::vector<int> zeros(size_of(), 0);
  for (const int bytes : {0, 8, 3000, 200'000}) {
    for (const int room : {0, 4, 3000, 300'000}) {
      std::vector<int> counts = zeros;
      std::vector<int> rooms = zeros;
      if (rank_in() == last) counts.front() = bytes;
      if (rank_in() == 0) rooms.back() = room;
      const Bytes block = payload(bytes + room, last, 0, bytes + 1);
      Bytes receive_buffer(room + 1, kUntouched);
      const int result = MPI_Alltoallv(block.data(), counts.data(), zeros.data(), MPI_BYTE,
                                       receive_buffer.data(), rooms.data(), zeros.data(), MPI_BYTE, comm);
      EXPECT_EQ(class_of(result),
                rank_in() == 0 && room > 0 && bytes > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
      const int delivered = rank_in() == 0 ? std::min(bytes, room) : 0;
      EXPECT_TRUE(bytes > room ||
                  std::equal(receive_buffer.begin(), receive_buffer.begin() + delivered, block.begin()));
      EXPECT_EQ(receive_buffer[delivered], kUntouched);
    }
  }
  expect_still_served();
}

TEST_F(Errors, ABroadcastHasTheRootsCount) {
  for (const int bytes : {8, 100'000}) {
    const Bytes word = payload(bytes, 0, 0, bytes);
    Bytes buffer = rank_in() == 0 ? word : Bytes(400'000, kUntouched);
    const Counter accelerated("accelerated");
    MPI_Bcast(buffer.data(), static_cast<int>(buffer.size()), MPI_BYTE, 0, comm);
    EXPECT_EQ(accelerated.gain(), 1);
    EXPECT_TRUE(std::equal(word.begin(), word.end(), buffer.begin()));
    EXPECT_TRUE(rank_in() == 0 || buffer[bytes] == kUntouched);
    const int result = MPI_Bcast(buffer.data(), rank_in() == 0 ? bytes : 4, MPI_BYTE, 0, comm);
    EXPECT_EQ(class_of(result), rank_in() == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
    MPI_Barrier(comm);
  }
}

#ifndef OPEN_MPI
TEST_F(Errors, AliasedBuffersAreRefusedAsByMpich) {
  expect_as_the_mpi(MPI_Allgather, "PMPI_Allgather", &received[rank_in()], 1, MPI_INT, received.data(), 1,
                    MPI_INT);
  expect_as_the_mpi(MPI_Alltoall, "PMPI_Alltoall", received.data(), 1, MPI_INT, received.data(), 1, MPI_INT);
  expect_still_served();
}
#endif

}  // namespace carpool::testing
