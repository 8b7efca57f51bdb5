// The leader's part in a meeting: it completes its node's board from those of the other nodes.
// Cost: log2(nodes) messages a node, and one more step each way unless that is a whole number.
// Reductions end alike everywhere, because both partners of a step put the lower nodes first.
// Each message starts with the signature so far, and is received into room for the largest. So ranks whose
// counts differ still make the same steps, and all learn of it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "common/plan/hierarchy_plan.h"
#include "runtime/engine/combiner.h"
#include "runtime/engine/network.h"
#include "runtime/engine/traffic.h"

namespace carpool::runtime {

class Relay {
 public:
  struct Round {
    Agenda agenda;
    Signature signature = 0;
    std::span<std::byte> board;                // In a broadcast: the root's note, on its node.
    std::span<const std::size_t> node_starts;  // In a gather: where each node's part starts, and the end.
    Traffic* traffic = nullptr;
  };

  Relay(const Layout& layout, int node, Network& network, std::size_t largest_board);

  void start(const Round& round);
  bool advance();  // True if anything moved.
  bool is_done() const { return step_ == steps_.size(); }

  // Once it is done.
  Signature signature() const { return round_.signature; }
  std::span<const std::byte> broadcast_bytes() const { return incoming_.payload(); }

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

  bool is_broadcast() const { return round_.agenda.kind == Agenda::broadcast; }
  void post(const DoublingStep& step);
  bool travels(NodeRange range, int to_node) const;
  std::span<std::byte> part(NodeRange range) const;
  bool is_combined(const DoublingStep& step) const;
  void take_in(const DoublingStep& step);

  const Layout& layout_;
  int node_;
  Network& network_;
  std::size_t largest_board_;
  std::vector<DoublingStep> steps_;
  Round round_;
  std::size_t step_ = 0;
  bool has_posted_ = false;
  std::optional<Network::Request> sending_;
  std::optional<Network::Request> receiving_;
  Frame outgoing_;
  Frame incoming_;  // A broadcast is passed on from here.
};

}  // namespace carpool::runtime
