#include "runtime/engine/test_team.h"

#include <array>
#include <mutex>
#include <random>
#include <thread>

#include "runtime/engine/progress/waiting.h"

namespace carpool::testing {

RankCall::RankCall(const CallSpec& spec, int rank, const Layout& layout)
    : spec_(spec),
      rank_(rank),
      ranks_(layout.ranks()),
      layout_(layout),
      send_(sent(), is_plain(0)),
      receive_(before_the_call(), is_plain(1)),
      call_{spec.hierarchical != nullptr ? *spec.hierarchical : kAlltoall,
            (in_place() ? receive_ : send_).buffer(), receive_.buffer(), spec.is_alltoall} {
  call_.config = spec.config;
  call_.root = root();
  call_.combiner = this;
}

void RankCall::combine(const std::byte* earlier, std::span<std::byte> later) const {
  const auto number = [](std::byte byte) { return static_cast<unsigned>(byte); };
  for (std::size_t index = 0; index < later.size(); index += 2) {
    const unsigned factor = number(earlier[index]) | 1U;
    later[index + 1] = static_cast<std::byte>(factor * number(later[index + 1]) + number(earlier[index + 1]));
    later[index] = static_cast<std::byte>(factor * (number(later[index]) | 1U));
  }
}

Bytes RankCall::block(int sender, int receiver) const {
  const Sizes& sizes = spec_.sizes;
  if (!spec_.hierarchical) return payload(sizes.seed, sender, receiver, sizes.of(sender, receiver));
  return payload(sizes.seed, sender, 0,
                 spec_.hierarchical == &kAllgather ? sizes.of(sender, 0) : sizes.largest / 2 * 2 + 2);
}

std::vector<Bytes> RankCall::sent() const {
  std::vector<Bytes> blocks(spec_.hierarchical ? 1 : ranks_);
  for (int peer = 0; Bytes & bytes : blocks) bytes = block(rank_, peer++);
  return blocks;
}

std::vector<Bytes> RankCall::expected() const {
  if (spec_.hierarchical == &kBarrier) return {};
  if (spec_.hierarchical == &kBcast) return {block(root(), rank_)};
  std::vector<Bytes> blocks(ranks_);
  for (int peer = 0; Bytes & bytes : blocks) bytes = block(peer++, rank_);
  if (spec_.hierarchical != &kAllreduce) return blocks;
  Bytes result;
  for (int node = 0; node < layout_.nodes(); ++node) {
    for (const int rank : layout_.members(node)) {
      if (!result.empty()) combine(result.data(), blocks[rank]);
      result = blocks[rank];
    }
  }
  return {result};
}

std::size_t RankCall::room_for(int sender, std::size_t sent) const {
  if (!spec_.has_wrong_counts) return sent;
  const std::uint64_t draw = pair_seed(spec_.sizes.seed + 1, sender, rank_);
  if (!spec_.hierarchical)
    return std::array<std::size_t, 6>{sent, sent, 0, 8, sent / 2, sent + 9000}.at(draw % 6);
  const bool is_odd = rank_ == ranks_ - 1 && (spec_.hierarchical != &kBcast || rank_ != root());
  return is_odd ? sent + (draw % 2 == 0 ? 2 : 9000) : sent;
}

std::vector<Bytes> RankCall::before_the_call() const {
  if (in_place() && spec_.hierarchical != &kAllgather) {
    std::vector<Bytes> blocks = sent();
    for (int peer = 0; Bytes & bytes : blocks) bytes.resize(room_for(peer++, bytes.size()));
    return blocks;
  }
  std::vector<Bytes> blocks = expected();
  for (int peer = 0; Bytes & bytes : blocks) {
    if (peer++ != rank_ || !in_place()) bytes = Bytes(room_for(peer - 1, bytes.size()));
  }
  return blocks;
}

void RankCall::check_wrong_counts() const {
  if (spec_.hierarchical && spec_.hierarchical != &kBcast) {
    EXPECT_EQ(call_.signature, kDeclined) << "with seed " << spec_.sizes.seed;
    return;
  }
  bool is_cut = false;
  for (int peer = 0; Bytes & sent : expected()) {
    const Bytes& received = receive_.block(peer++);
    is_cut |= !received.empty() && sent.size() > received.size();
    if (sent.size() > received.size() || (in_place() && !spec_.hierarchical)) continue;
    EXPECT_TRUE(std::equal(sent.begin(), sent.end(), received.begin())) << "with seed " << spec_.sizes.seed;
  }
  if (!in_place() || spec_.hierarchical) {
    EXPECT_EQ(call_.truncated, is_cut) << "with seed " << spec_.sizes.seed;
  }
}

void RankCall::check_and_add_to(Traffic& total) const {
  if (spec_.has_wrong_counts) return check_wrong_counts();
  EXPECT_FALSE(is_refusal(call_.signature));
  EXPECT_FALSE(call_.truncated);
  for (int peer = 0; const Bytes& bytes : expected()) {
    ASSERT_TRUE(receive_.block(peer) == bytes)
        << "from " << peer << " to " << rank_ << " with seed " << spec_.sizes.seed;
    ++peer;
  }
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  total += call_.traffic;
}

TestTeam::TestTeam(Cluster& cluster) : cluster_(cluster) {
  for (int rank = -1; auto& outcome : cluster.set_up()) {
    ++rank;
    if (const Reason* reason = std::get_if<Reason>(&outcome)) {
      refusal_ = *reason;
    } else {
      const TeamConfig& team_config = configs_.emplace_back(std::get<TeamConfig>(std::move(outcome)));
      teams_.emplace_back(team_config, cluster.settings(), endpoints_.emplace_back(network_, rank));
    }
  }
  EXPECT_EQ(static_cast<int>(teams_.size()), refusal_ == Reason::none ? cluster.ranks() : 0);
}

Task& TestTeam::start(const CallSpec& spec, int rank, std::unique_ptr<RankCall>& rank_call) {
  rank_call = std::make_unique<RankCall>(spec, rank, *configs_[rank].layout);
  return teams_[rank].start(rank_call->call());
}

Traffic TestTeam::run_shuffled(const std::vector<CallSpec>& calls, std::uint64_t seed) {
  Traffic total;
  std::vector<std::unique_ptr<RankCall>> rank_calls(teams_.size());
  std::vector<Task*> tasks(teams_.size());
  std::vector<std::size_t> calls_done(teams_.size());
  const auto step = [&](int rank) {
    if (calls_done[rank] == calls.size()) return false;
    const CallSpec& spec = calls[calls_done[rank]];
    if (!rank_calls[rank]) tasks[rank] = &start(spec, rank, rank_calls[rank]);
    const Progress progress = tasks[rank]->advance();
    if (progress != Progress::done) return progress == Progress::moved;
    std::exchange(rank_calls[rank], nullptr)->check_and_add_to(total);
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

Traffic TestTeam::run_on_threads(const std::vector<CallSpec>& calls) {
  Traffic total;
  const std::atomic<int> no_windows = 0;
  std::vector<std::thread> threads(cluster_.ranks());
  for (int rank = 0; rank < cluster_.ranks(); ++rank) {
    threads[rank] = std::thread([&, rank] {
      // Checking takes a lock, which would hide a data race between consecutive calls, so it comes last.
      std::deque<std::unique_ptr<RankCall>> rank_calls;
      for (const CallSpec& spec : calls) {
        run_to_end(start(spec, rank, rank_calls.emplace_back()),
                   {cluster_.node_context(rank).cores(), no_windows});
      }
      for (const std::unique_ptr<RankCall>& rank_call : rank_calls) rank_call->check_and_add_to(total);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return total;
}

Settings small_staging_settings(Cores cores) {
  Settings settings = default_settings();
  settings.staging_bytes = 256 * kKiB;
  settings.arena_limit = 2 * kKiB;
  settings.bundle_limit = 2 * kKiB;
  settings.direct_in_flight = 2;
  settings.cores = cores;
  return settings;
}

std::vector<CallSpec> assorted_calls(std::uint64_t seed, int count, std::size_t largest) {
  std::vector<CallSpec> calls;
  for (int call = 0; call < count; ++call) {
    const std::uint64_t draw = seed = mix(seed);
    CallSpec& spec = calls.emplace_back();
    spec.sizes = {static_cast<Spread>(draw % 4), largest >> (draw >> 8U) % 6 * 2, seed,
                  (draw >> 16U) % 3 == 0};
    spec.is_alltoall = spec.sizes.spread == Spread::equal && (draw >> 40U) % 2 == 0;
    spec.config = {(draw >> 24U) % 3 == 0 ? 100 : SIZE_MAX, kLeaderCounts.at((draw >> 32U) % 2)};
  }
  return calls;
}

std::vector<CallSpec> assorted_hierarchical_calls(std::uint64_t seed, int count) {
  std::vector<CallSpec> calls = assorted_calls(seed, count, 4 * kKiB);
  for (CallSpec& spec : calls) {
    const std::uint64_t draw = mix(spec.sizes.seed) % 8;
    spec.is_alltoall &= draw == 7;
    if (draw < 7)
      spec.hierarchical =
          draw < 4 ? std::array{&kBarrier, &kAllgather, &kBcast, &kAllreduce}.at(draw) : &kBcast;
  }
  return calls;
}

}  // namespace carpool::testing
