// The gathers, the scatters and the calls among neighbours, in every form.
#include <array>
#include <numeric>

#include "support/against_the_mpi.h"

namespace carpool::testing {
namespace {

// Blocks of ints in reverse order, with a gap after each.
struct ListedInts {
  explicit ListedInts(std::vector<int> given) : counts(std::move(given)), places(counts.size()) {
    for (std::size_t block = counts.size(); block-- > 0;)
      places[block] = std::exchange(end, end + counts[block] + 1);
  }

  // With room for ints that lie 8 bytes apart.
  Bytes bytes(std::uint64_t seed) const {
    return payload(seed, rank_in(), 0, 8 * static_cast<std::size_t>(end));
  }

  std::vector<int> counts;
  std::vector<int> places;
  int end = 0;
};

int count_between(int sender, int receiver, int most) {
  return static_cast<int>(mix(pair_seed(most, sender, receiver)) % 3) * most / 2;
}

void compare_gathers_and_scatters(carpool::Form form, int count, int root, bool in_place) {
  SCOPED_TRACE(::testing::Message() << count << " ints, root " << root << (in_place ? " in place" : ""));
  const Type spaced(MPI_Type_create_resized, MPI_INT, 0, 8);
  MPI_Datatype own_type = rank_in() % 2 == 1 ? spaced.get() : MPI_INT;
  MPI_Datatype roots_type = count % 2 == 1 ? spaced.get() : MPI_INT;
  std::vector<int> counts(size_of());
  for (int rank = 0; rank < size_of(); ++rank) counts[rank] = count_between(rank, root, count);
  const ListedInts listed(counts);
  const ListedInts room(std::vector(size_of(), count));
  const bool is_root = rank_in() == root;
  const int* roots_counts = is_root ? listed.counts.data() : nullptr;
  const int* roots_places = is_root ? listed.places.data() : nullptr;
  const int own_count = counts[rank_in()];
  const Bytes sent = room.bytes(1);
  const void* from = in_place && is_root ? MPI_IN_PLACE : sent.data();
  const auto own = [&](void* to) { return in_place && is_root ? MPI_IN_PLACE : to; };
  MPI_Comm comm = MPI_COMM_WORLD;
  const auto compare = [&](const auto& call) { expect_the_mpis_result(form, room.bytes(2), call); };
  compare([&](void* to, const auto& run) {
    run(CARPOOL_FORMS_OF(Gather, Igather), from, count, own_type, is_root ? to : nullptr, count, roots_type,
        root, comm);
  });
  compare([&](void* to, const auto& run) {
    run(CARPOOL_FORMS_OF(Gatherv, Igatherv), from, own_count, own_type, to, roots_counts, roots_places,
        roots_type, root, comm);
  });
  compare([&](void* to, const auto& run) {
    run(CARPOOL_FORMS_OF(Scatter, Iscatter), sent.data(), count, roots_type, own(to), count, own_type, root,
        comm);
  });
  compare([&](void* to, const auto& run) {
    run(CARPOOL_FORMS_OF(Scatterv, Iscatterv), sent.data(), roots_counts, roots_places, roots_type, own(to),
        own_count, own_type, root, comm);
  });
}

// MPICH 4.0 mixes up the numbers of sources and destinations (pull request 6250 of MPICH).
bool is_alltoallw_of_the_mpi_right([[maybe_unused]] MPI_Comm comm) {
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40100000
  int topology = MPI_UNDEFINED;
  MPI_Topo_test(comm, &topology);
  return topology != MPI_DIST_GRAPH;
#else
  return true;
#endif
}

void compare_calls_among(MPI_Comm comm, const std::vector<int>& sources, const std::vector<int>& destinations,
                         int count) {
  const int rank = rank_in(comm);
  const auto listed = [](const std::vector<int>& peers, const auto& count_for) {
    std::vector<int> counts(peers.size());
    std::ranges::transform(peers, counts.begin(), count_for);
    counts.push_back(0);  // An MPI may refuse a null array.
    return ListedInts(counts);
  };
  const ListedInts out = listed(destinations, [&](int peer) { return count_between(rank, peer, count); });
  const ListedInts in = listed(sources, [&](int peer) { return count_between(peer, rank, count); });
  const ListedInts gathered = listed(sources, [&](int peer) { return count_between(peer, 0, count); });
  const ListedInts room(std::vector(sources.size() + destinations.size(), count));
  const auto in_bytes = [](const ListedInts& ints) {
    std::vector<MPI_Aint> places(ints.places.begin(), ints.places.end());
    for (MPI_Aint& place : places) place *= 8;
    return places;
  };
  const std::vector<MPI_Aint> out_bytes = in_bytes(out);
  const std::vector<MPI_Aint> in_at_bytes = in_bytes(in);
  const Type spaced(MPI_Type_create_resized, MPI_INT, 0, 8);
  std::vector<MPI_Datatype> types(sources.size() + destinations.size() + 1, MPI_INT);
  types.front() = spaced.get();
  const Bytes sent = room.bytes(1);
  for (const carpool::Form form : served_forms()) {
    const auto compare = [&](const auto& call) { expect_the_mpis_result(form, room.bytes(2), call); };
    compare([&](void* to, const auto& run) {
      run(CARPOOL_FORMS_OF(Neighbor_allgather, Ineighbor_allgather), sent.data(), count, MPI_INT, to, count,
          spaced.get(), comm);
    });
    compare([&](void* to, const auto& run) {
      run(CARPOOL_FORMS_OF(Neighbor_alltoall, Ineighbor_alltoall), sent.data(), count, spaced.get(), to,
          count, MPI_INT, comm);
    });
    compare([&](void* to, const auto& run) {
      run(CARPOOL_FORMS_OF(Neighbor_alltoallv, Ineighbor_alltoallv), sent.data(), out.counts.data(),
          out.places.data(), MPI_INT, to, in.counts.data(), in.places.data(), MPI_INT, comm);
    });
    if (is_alltoallw_of_the_mpi_right(comm)) {
      compare([&](void* to, const auto& run) {
        run(CARPOOL_FORMS_OF(Neighbor_alltoallw, Ineighbor_alltoallw), sent.data(), out.counts.data(),
            out_bytes.data(), types.data(), to, in.counts.data(), in_at_bytes.data(), types.data(), comm);
      });
    }
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
    // That call goes to the MPI there, as test_interception.py checks.
    if (form == carpool::Form::nonblocking) continue;
#endif
    compare([&](void* to, const auto& run) {
      run(CARPOOL_FORMS_OF(Neighbor_allgatherv, Ineighbor_allgatherv), sent.data(),
          count_between(rank, 0, count), MPI_INT, to, gathered.counts.data(), gathered.places.data(), MPI_INT,
          comm);
    });
  }
}

MPI_Comm graph_of(std::vector<int> sources, std::vector<int> destinations) {
  const auto in = static_cast<int>(sources.size());
  const auto out = static_cast<int>(destinations.size());
  const std::vector<int> weights(in + out + 1, 1);
  sources.reserve(1);
  destinations.reserve(1);
  MPI_Comm graph = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in, sources.data(), weights.data(), out, destinations.data(),
                                 weights.data(), MPI_INFO_NULL, 0, &graph);
  return graph;
}

}  // namespace

class Gathers : public ::testing::Test {
  void TearDown() override {
    EXPECT_GT(accelerated_.gain(), 0);
    EXPECT_EQ(accelerated_.gain(), calls_.gain());
  }

  Counter calls_{"calls"};
  Counter accelerated_{"accelerated"};
};

TEST_F(Gathers, AndScattersOfEverySize) {
  for (const carpool::Form form : served_forms()) {
    for (const int count : {0, 3, 100, 20'000})
      compare_gathers_and_scatters(form, count, count / 2 % size_of(), false);
    compare_gathers_and_scatters(form, 7, size_of() - 1, true);
  }
}

TEST_F(Gathers, AndBroadcastsThatDoNotBlockTakeAnySize) {
  for (const carpool::Form form : served_forms()) {
    for (const int count : {2, form == carpool::Form::blocking ? 9 : 70'000}) {
      const Bytes before = ListedInts(std::vector(size_of(), count)).bytes(1);
      expect_the_mpis_result(form, before, [&](void* to, const auto& run) {
        run(CARPOOL_FORMS_OF(Allgather, Iallgather), before.data(), count, MPI_INT, to, count, MPI_INT,
            MPI_COMM_WORLD);
      });
      expect_the_mpis_result(form, before, [&](void* to, const auto& run) {
        run(CARPOOL_FORMS_OF(Bcast, Ibcast), to, count, MPI_INT, size_of() / 2, MPI_COMM_WORLD);
      });
      expect_the_mpis_result(form, {}, [](void* /*to*/, const auto& run) {
        run(CARPOOL_FORMS_OF(Barrier, Ibarrier), MPI_COMM_WORLD);
      });
    }
  }
}

// No standard promises this, but every MPI lets a small call return on the last rank before the root has
// come.
TEST_F(Gathers, LetTheLastRankReturnBeforeTheRootHasCome) {
  const int last = size_of() - 1;
  std::vector<int> all(size_of());
  for (int call = 0; call < 20; ++call) {
    int token = 0;
    if (rank_in() == 0 && last > 0) MPI_Recv(&token, 1, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Gather(&call, 1, MPI_INT, all.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank_in() == last && last > 0) MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    EXPECT_EQ(all.back(), rank_in() == 0 ? call : 0);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

TEST_F(Gathers, AmongNeighboursInALine) {
  MPI_Comm line = MPI_COMM_NULL;
  const int size = size_of();
  const int is_periodic = 0;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &is_periodic, 0, &line);
  std::vector<int> ends(2);
  MPI_Cart_shift(line, 0, 1, ends.data(), &ends[1]);
  for (const int count : {4, 9000}) compare_calls_among(line, ends, ends, count);
  MPI_Comm_free(&line);
}

// Rank 0 hears from all, and from itself, and each other rank sends to all lower ones.
TEST_F(Gathers, AmongNeighboursInADirectedGraph) {
  std::vector<int> sources(size_of() - rank_in() - (rank_in() > 0 ? 1 : 0));
  std::iota(sources.rbegin(), sources.rend(), rank_in() > 0 ? rank_in() + 1 : 0);
  std::vector<int> destinations(std::max(rank_in(), 1));
  std::iota(destinations.begin(), destinations.end(), 0);
  MPI_Comm graph = graph_of(sources, destinations);
  compare_calls_among(graph, sources, destinations, 30);
  MPI_Comm_free(&graph);
}

TEST(Topologies, WithARepeatedEdgeOrARankWithoutAnyPassThrough) {
  for (const int edges : {0, 2}) {
    const std::vector<int> own(rank_in() == 0 ? edges : 1, rank_in());
    MPI_Comm graph = graph_of(own, own);
    const Counter unusual("unusual_topology");
    const std::array<int, 2> sent{7, 7};
    std::array<int, 2> received{};
    if (!own.empty()) {
      MPI_Neighbor_alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, graph);
      EXPECT_EQ(received.front(), 7);
      EXPECT_EQ(unusual.gain(), 1);
    }
    MPI_Comm_free(&graph);
  }
}

TEST(RootedErrors, AreTheMpis) {
  MPI_Comm comm = dup_of_world();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  std::vector<double> numbers(size_of() + 1);
  double* own = &numbers.back();
  const auto classes_of = [&](const Implementation& impl) {
    std::vector<int> errors{impl.Gather(own, 1, MPI_DOUBLE, numbers.data(), 1, MPI_DOUBLE, size_of(), comm),
                            impl.Scatter(numbers.data(), -1, MPI_DOUBLE, own, -1, MPI_DOUBLE, 0, comm),
                            impl.Reduce(own, numbers.data(), 1, MPI_DOUBLE, MPI_BAND, 0, comm),
                            impl.Reduce(own, numbers.data(), 1, MPI_DOUBLE, MPI_SUM, -7, comm),
                            impl.Scan(own, numbers.data(), 1, MPI_DOUBLE, MPI_OP_NULL, comm),
                            impl.Reduce_scatter_block(numbers.data(), own, 1, MPI_DOUBLE, MPI_OP_NULL, comm)};
    for (int& error : errors) MPI_Error_class(error, &error);
    return errors;
  };
  const std::vector<int> expected = classes_of(the_mpi());
  EXPECT_EQ(std::ranges::count(expected, MPI_SUCCESS), 0);
  EXPECT_EQ(classes_of(carpool_itself()), expected);
  MPI_Comm_free(&comm);
}

}  // namespace carpool::testing
