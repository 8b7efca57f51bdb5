#include "runtime/mpi/faults/mixture.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <numeric>
#include <string_view>

namespace carpool::testing {

namespace {

constexpr int kTurns = 24;
constexpr int kMeetingsATurn = 5;
constexpr int kBlockingExchangesATurn = 3;
// Open MPI by itself loses up to 256 bytes with each persistent request, which must not hide our leaks.
constexpr int kRoundsARequest = 13;

int value_of(std::uint64_t seed, int rank) { return static_cast<int>(pair_seed(seed, rank, 0) % 100'000); }

void meet(MPI_Comm comm, std::uint64_t seed) {
  const int ranks = size_of(comm);
  const int own = value_of(seed, rank_in(comm));
  std::vector<int> expected(ranks);
  std::vector<int> places(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    expected[rank] = value_of(seed, rank);
    places[rank] = ranks - 1 - rank;
  }

  std::vector<int> gathered(ranks, -1);
  MPI_Allgather(&own, 1, MPI_INT, gathered.data(), 1, MPI_INT, comm);
  ASSERT_EQ(gathered, expected);
  const std::vector<int> ones(ranks, 1);
  MPI_Allgatherv(&own, 1, MPI_INT, gathered.data(), ones.data(), places.data(), MPI_INT, comm);
  ASSERT_TRUE(std::equal(gathered.rbegin(), gathered.rend(), expected.begin()));
  int sum = 0;
  MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm);
  ASSERT_EQ(sum, std::accumulate(expected.begin(), expected.end(), 0));
  const int root = static_cast<int>(mix(seed) % ranks);
  int told = own;
  MPI_Bcast(&told, 1, MPI_INT, root, comm);
  ASSERT_EQ(told, expected[root]);
  ASSERT_EQ(MPI_Barrier(comm), MPI_SUCCESS);
}

// Open MPI 5.0 by itself loses the derived types of an Ialltoallw, so it is given none to lose.
bool leaks_types([[maybe_unused]] Form form) {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
  const char* policy = std::getenv("CARPOOL_POLICY");
  return form == Form::nonblocking && (policy == nullptr || std::string_view(policy) != "always");
#else
  return false;
#endif
}

// Most blocks are tiny, so that a million calls take seconds. The rest reach every protocol.
Trial drawn_trial(MPI_Comm comm, MPI_Datatype strided, std::uint64_t seed, Form form) {
  const std::uint64_t draw = mix(seed);
  const std::size_t units = draw % 512 == 0 ? 9000 : 1 + (draw >> 9U) % (draw % 16 == 0 ? 64 : 6);
  const auto spread = static_cast<Spread>((draw >> 20U) % 3);
  // By themselves, Open MPI 4.1 hangs after an Ialltoallv in place in which one rank has nothing, and
  // MPICH 4.0 fails an Ialltoallw in place.
  const bool typed = (draw >> 36U) % 8 == 0 && !leaks_types(form);
  const bool in_place =
      (draw >> 24U) % 4 == 0 && (form == Form::blocking || (spread == Spread::equal && !typed));
  MPI_Datatype send_type = (draw >> 28U) % 4 == 0 ? strided : MPI_INT;
  MPI_Datatype receive_type = (draw >> 32U) % 4 == 0 ? strided : MPI_INT;
  Trial trial{{spread, units, seed, in_place}, 2 * sizeof(int), send_type, receive_type, comm};
  trial.typed = typed;
  trial.form = form;
  return trial;
}

}  // namespace

// Without a hook, persistent calls are the MPI's alone, and those of MPICH 4.0 fail by themselves.
Mixture::Mixture() {
  if (!has_progress_hook()) return;
  standing_request_.emplace(Trial{.sizes = {Spread::equal, 24}, .form = Form::persistent});
  // Trials keep the lists of their last 400 calls of each form. The rarest form fills its share here.
  for (std::uint64_t seed = 0; seed < 200; ++seed)
    drawn_trial(MPI_COMM_WORLD, MPI_INT, seed, Form::persistent).run_on_any_path();
}

void Mixture::run_until(long long calls) {
  for (; calls_ < calls; ++rounds_) {
    MPI_Comm fresh = MPI_COMM_NULL;
    if (rounds_ % 2 == 0) {
      MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
    } else {
      MPI_Comm_split(MPI_COMM_WORLD, 0, -rank_in(), &fresh);
    }
    run_round(fresh);
    MPI_Comm_free(&fresh);
  }
}

void Mixture::run_round(MPI_Comm fresh) {
  const Type strided(MPI_Type_vector, 2, 1, 2 + static_cast<int>(rounds_ % 3), MPI_INT);
  const auto next = [&](MPI_Comm comm, Form form) {
    return drawn_trial(comm, strided.get(), calls_++, form);
  };
  std::optional<TrialCall> new_request;
  if (standing_request_ && rounds_ % kRoundsARequest == 0)
    new_request.emplace(drawn_trial(fresh, strided.get(), rounds_, Form::persistent));
  std::optional<TrialCall>& persistent = new_request ? new_request : standing_request_;

  for (int turn = 0; turn < kTurns; ++turn) {
    MPI_Comm comm = turn % 2 == 0 ? fresh : MPI_COMM_WORLD;
    for (int call = 0; call < kBlockingExchangesATurn; ++call) next(comm, Form::blocking).run_on_any_path();
    if (persistent) {
      persistent->refill();
      MPI_Start(&persistent->request);
      ++calls_;
    }
    TrialCall pending(next(comm, Form::nonblocking));
    meet(comm, calls_);
    calls_ += kMeetingsATurn;
    pending.wait_and_check();
    if (persistent) persistent->wait_and_check();
  }
}

}  // namespace carpool::testing
