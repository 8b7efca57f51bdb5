#include "exchange/cluster.h"

#include <gtest/gtest.h>

#include <mutex>
#include <optional>
#include <random>
#include <thread>

#include "exchange/test_buffer.h"
#include "exchange/waiting.h"

namespace carpool::testing {
namespace {

// One rank's part in one call. Some ranks' buffers are in one piece and others' not.
class Part {
 public:
  Part(const Sizes& sizes, int rank, int ranks)
      : sizes_(sizes),
        rank_(rank),
        ranks_(ranks),
        send_(blocks([&](int peer) { return payload(sizes.seed, rank, peer, sizes.of(rank, peer)); }),
              is_plain(0)),
        receive_(blocks([&](int peer) { return Bytes(sizes.of(peer, rank)); }), is_plain(1)),
        call_{send_.buffer(), result().buffer()} {}

  Call& call() { return call_; }

  void check_and_add_to(Traffic& total) const {
    EXPECT_FALSE(call_.truncated);
    for (int peer = 0; peer < ranks_; ++peer) {
      ASSERT_TRUE(result().block(peer) == payload(sizes_.seed, peer, rank_, sizes_.of(peer, rank_)))
          << "from " << peer << " to " << rank_ << " with seed " << sizes_.seed;
    }
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    for (std::size_t road = 0; road < total.bytes.size(); ++road)
      total.bytes[road] += call_.traffic.bytes[road];
    total.messages += call_.traffic.messages;
    total.detours |= call_.traffic.detours;
  }

 private:
  template <typename Make>
  std::vector<Bytes> blocks(const Make& make) const {
    std::vector<Bytes> all(ranks_);
    for (int peer = 0; peer < ranks_; ++peer) all[peer] = make(peer);
    return all;
  }
  bool is_plain(int side) const { return pair_seed(sizes_.seed, rank_, side) % 4 != 0; }
  const TestBuffer& result() const { return sizes_.in_place ? send_ : receive_; }

  Sizes sizes_;
  int rank_;
  int ranks_;
  TestBuffer send_;
  TestBuffer receive_;
  Call call_;
};

}  // namespace

NodeKeys nodes_of(const std::vector<int>& seats) {
  NodeKeys keys;
  for (std::size_t node = 0; node < seats.size(); ++node) keys.insert(keys.end(), seats[node], node);
  return keys;
}

Cluster::Cluster(NodeKeys nodes, Settings settings)
    : nodes_(std::move(nodes)), settings_(std::move(settings)) {
  for (int rank = 0; rank < ranks(); ++rank) premises_.emplace_back(settings_, segments_);
}

Crew::Crew(Cluster& cluster) : cluster_(cluster) {
  std::deque<SetUp> set_ups;
  std::vector<Offer> offers(cluster.ranks());
  std::vector<Answer> answers(cluster.ranks());
  for (int rank = 0; rank < cluster.ranks(); ++rank) {
    offers[rank] = set_ups.emplace_back(cluster.premises(rank), rank).offer(cluster.nodes_[rank]);
  }
  for (int rank = 0; rank < cluster.ranks(); ++rank) answers[rank] = set_ups[rank].answer(offers);
  for (int rank = 0; rank < cluster.ranks(); ++rank) {
    auto outcome = set_ups[rank].conclude(answers);
    if (const Reason* reason = std::get_if<Reason>(&outcome)) {
      refusal_ = *reason;
    } else {
      teams_.push_back(std::get<Agreement>(outcome).team.get());
      exchanges_.emplace_back(std::get<Agreement>(std::move(outcome)), cluster.settings_,
                              networks_.emplace_back(wire_, rank));
    }
  }
  EXPECT_EQ(static_cast<int>(exchanges_.size()), refusal_ == Reason::none ? cluster.ranks() : 0);
}

Traffic Crew::run_shuffled(const std::vector<Sizes>& calls, std::uint64_t seed) {
  Traffic total;
  std::vector<std::unique_ptr<Part>> parts(exchanges_.size());
  std::vector<std::size_t> calls_done(exchanges_.size());
  const auto step = [&](int rank) {
    if (calls_done[rank] == calls.size()) return false;
    if (!parts[rank]) {
      parts[rank] = std::make_unique<Part>(calls[calls_done[rank]], rank, cluster_.ranks());
      exchanges_[rank].start(parts[rank]->call());
    }
    const Progress progress = exchanges_[rank].advance();
    if (progress != Progress::done) return progress == Progress::moved;
    std::exchange(parts[rank], nullptr)->check_and_add_to(total);
    ++calls_done[rank];
    return true;
  };

  std::mt19937_64 random(seed);
  for (bool moved = true; moved;) {
    moved = false;
    // One rank lags in each round, and some run as far ahead as they can.
    const auto ranks = static_cast<std::uint64_t>(cluster_.ranks());
    const std::uint64_t laggard = random() % ranks;
    for (std::uint64_t turn = 0; turn < 4 * ranks; ++turn) {
      const std::uint64_t rank = random() % ranks;
      for (std::uint64_t burst = random() % 8; rank != laggard && burst > 0 && step(static_cast<int>(rank));
           --burst)
        moved = true;
    }
    for (int rank = 0; !moved && rank < cluster_.ranks(); ++rank) moved = step(rank);
  }
  EXPECT_EQ(calls_done, std::vector(calls_done.size(), calls.size())) << "deadlock with seed " << seed;
  return total;
}

Traffic Crew::run_on_threads(const std::vector<Sizes>& calls) {
  Traffic total;
  const std::atomic<int> no_windows = 0;
  std::vector<std::thread> threads(cluster_.ranks());
  for (int rank = 0; rank < cluster_.ranks(); ++rank) {
    threads[rank] = std::thread([&, rank] {
      // Checking takes a lock, which would hide a race between one call and the next.
      std::deque<Part> parts;
      for (const Sizes& sizes : calls) {
        exchanges_[rank].start(parts.emplace_back(sizes, rank, cluster_.ranks()).call());
        run_to_end(exchanges_[rank], {cluster_.premises(rank).cores(), no_windows});
      }
      for (const Part& part : parts) part.check_and_add_to(total);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return total;
}

}  // namespace carpool::testing
