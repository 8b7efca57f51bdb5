// The steps of a hierarchical collective among the nodes' leaders, by recursive doubling or a binomial tree.
// Cost: log2(nodes) messages a node, and one more each way unless that is a whole number.
// Ranks agree because each message starts with the signature so far.
#pragma once

#include <optional>
#include <vector>

#include "runtime/engine/collective_args.h"
#include "runtime/engine/hierarchical/frame.h"
#include "runtime/engine/progress/steps.h"
#include "runtime/engine/reduce/plan.h"

namespace carpool::runtime {

class LeaderLevel {
  enum class Pattern : std::uint8_t { reduce, reduce_to_root, gather, broadcast };

  auto exchange(CollectiveArgs& call, Pattern pattern) {
    start(call, pattern);
    return Step(
        Event::room, [this] { return advance(); }, [this] { return held_.payload(); });
  }

 public:
  LeaderLevel(const Layout& layout, int node, Network& network, std::size_t largest_message);

  // For the caller to fill in before a reduction: the node's partial results, each of `piece` bytes.
  std::span<std::byte> partials(const CollectiveArgs& call, std::size_t count, std::size_t piece) {
    piece_ = piece;
    return held_.prepare(call.signature, count * piece);
  }
  // Gives the result. Every leader gets the same bits, because both partners of a step make the same joins.
  auto allreduce(CollectiveArgs& call) { return exchange(call, Pattern::reduce); }
  // For the nodes' collectors. Only the root gets the result.
  auto reduce(CollectiveArgs& call) { return exchange(call, Pattern::reduce_to_root); }

  // For the caller to fill in before an allgather: where each node's part starts, and the end.
  std::span<std::size_t> node_starts() { return node_starts_; }
  auto allgather(CollectiveArgs& call, std::span<std::byte> data) {
    gathered_ = data;
    return exchange(call, Pattern::gather);
  }

  // Gives the bytes that the leader of the root's node has passed in.
  auto bcast(CollectiveArgs& call, std::span<const std::byte> data) {
    held_.write(call.signature, data);
    return exchange(call, Pattern::broadcast);
  }

 private:
  void start(CollectiveArgs& call, Pattern pattern);
  Progress advance();
  void post(const DoublingStep& step);
  void take_in(const DoublingStep& step);
  void merge_partials(const DoublingStep& step);
  bool travels(NodeRange range, int to_node) const;
  std::span<std::byte> part(NodeRange range) const;

  const Layout& layout_;
  int node_;
  Network& network_;
  std::vector<DoublingStep> doubling_;
  std::vector<DoublingStep> to_root_;
  std::vector<std::size_t> node_starts_;
  Merge of_two_{2};
  std::vector<std::byte> temporaries_;

  CollectiveArgs* call_ = nullptr;
  Pattern pattern_{};
  std::span<const DoublingStep> steps_;
  std::size_t piece_ = 0;
  std::span<std::byte> gathered_;
  std::size_t step_ = 0;
  bool has_posted_ = false;
  std::optional<Network::Request> sending_;
  std::optional<Network::Request> receiving_;
  Frame held_;  // What this leader sends next.
  Frame incoming_;
  Frame merged_;
};

}  // namespace carpool::runtime
