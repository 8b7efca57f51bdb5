// The steps of a hierarchical collective among the nodes' leaders, all by recursive doubling.
// Cost: log2(nodes) messages a node, and one more each way unless that is a whole number.
// Ranks agree because each message starts with the signature so far, and is received into room for the
// largest. So leaders whose counts differ still exchange the same messages, and all learn of it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/plan/hierarchy_plan.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/progress/steps.h"

namespace carpool::runtime {

class LeaderLevel {
  enum class Pattern : std::uint8_t { reduce, gather, broadcast };

  auto exchange(CollectiveArgs& call, Pattern pattern, std::span<std::byte> data, auto result) {
    start(call, pattern, data);
    return Step(
        Event::room, [this] { return advance(); }, result);
  }

 public:
  LeaderLevel(const Layout& layout, int node, Network& network, std::size_t largest_message);

  // Every leader gets the same bits, because both partners of a step put the lower nodes first.
  auto allreduce(CollectiveArgs& call, std::span<std::byte> data) {
    return exchange(call, Pattern::reduce, data, [] {});
  }

  // For the caller to fill in before an allgather: where each node's part starts, and the end.
  std::span<std::size_t> node_starts() { return node_starts_; }
  auto allgather(CollectiveArgs& call, std::span<std::byte> data) {
    return exchange(call, Pattern::gather, data, [] {});
  }

  // Gives the bytes that the leader of the root's node has passed in.
  auto bcast(CollectiveArgs& call, std::span<const std::byte> data) {
    incoming_.reserve(largest_message_);
    incoming_.write(call.signature, data);
    return exchange(call, Pattern::broadcast, {}, [this] { return incoming_.payload(); });
  }

 private:
  class Frame {
   public:
    struct alignas(16) Header {
      Signature signature;
      std::uint32_t bytes;
    };

    // Pages that no message reaches are never touched.
    void reserve(std::size_t bytes);
    void write(Signature signature, std::span<const std::byte> bytes) const;
    Header& header() const { return headers_[0]; }
    std::span<std::byte> payload() const { return with(header().bytes).subspan(sizeof(Header)); }
    std::span<std::byte> with(std::size_t payload_bytes) const {
      return {reinterpret_cast<std::byte*>(headers_.get()), sizeof(Header) + payload_bytes};
    }

   private:
    std::unique_ptr<Header[]> headers_;  // NOLINT(modernize-avoid-c-arrays): a vector would clear it
  };

  void start(CollectiveArgs& call, Pattern pattern, std::span<std::byte> data);
  Progress advance();
  void post(const DoublingStep& step);
  void take_in(const DoublingStep& step);
  bool travels(NodeRange range, int to_node) const;
  std::span<std::byte> part(NodeRange range) const;

  const Layout& layout_;
  int node_;
  Network& network_;
  std::size_t largest_message_;
  std::vector<DoublingStep> steps_;
  std::vector<std::size_t> node_starts_;

  CollectiveArgs* call_ = nullptr;
  Pattern pattern_{};
  std::span<std::byte> data_;
  std::size_t step_ = 0;
  bool has_posted_ = false;
  std::optional<Network::Request> sending_;
  std::optional<Network::Request> receiving_;
  Frame outgoing_;
  Frame incoming_;  // A broadcast is passed on from here.
};

}  // namespace carpool::runtime
