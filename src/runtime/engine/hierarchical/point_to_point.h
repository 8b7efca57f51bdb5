// The steps of a hierarchical collective that send or receive one message.
#pragma once

#include <vector>

#include "runtime/engine/collective_args.h"
#include "runtime/engine/hierarchical/frame.h"
#include "runtime/engine/progress/steps.h"

namespace carpool::runtime {

class PointToPoint {
  auto until_complete(Network::Request request, auto result) {
    const auto poll = [this, request] {
      if (network_.test(request)) return Progress::done;
      return network_.poll() ? Progress::moved : Progress::stuck;
    };
    return Step(Event::room, poll, result);
  }

 public:
  PointToPoint(Network& network, std::size_t largest_message) : network_(network), frame_(largest_message) {}

  // For the caller to fill in before `send`. It overwrites what was received.
  Frame& frame() { return frame_; }

  auto send(CollectiveArgs& call, int rank) {
    ++call.traffic.messages;
    call.traffic[Protocol::bundle] += frame_.header().bytes;
    return until_complete(network_.send(rank, MessageClass::hierarchical, Message::of(frame_.message())),
                          [] {});
  }

  // Gives the payload, and merges its signature into the call's.
  auto receive(CollectiveArgs& call, int rank) {
    return until_complete(network_.receive(rank, MessageClass::hierarchical, Message::of(frame_.room())),
                          [this, &call] {
                            call.signature = merged(call.signature, frame_.header().signature);
                            return frame_.payload();
                          });
  }

  // These two move a block between the users' buffers. Only one is ever acquired, which cannot fail.
  auto send_block(CollectiveArgs& call, int rank, int block) {
    call.traffic.count_direct(call.send.bytes(block));
    return until_complete(network_.send(rank, MessageClass::direct, call.send.acquire(block).value()),
                          [&call, block] { call.send.release(block, call.send.bytes(block)); });
  }

  // One that does not fit is dropped, because MPICH would raise the truncation on MPI_COMM_WORLD.
  auto receive_block(CollectiveArgs& call, int rank, int block, std::size_t bytes) {
    const bool fits = bytes <= call.receive.bytes(block);
    if (!fits) {
      call.note_overflow(block);
      dropped_.resize(bytes);
    }
    const Message space = fits ? call.receive.acquire(block).value() : Message::of(dropped_);
    return until_complete(network_.receive(rank, MessageClass::direct, space), [=, this, &call] {
      if (fits) call.receive.release(block, bytes);
      dropped_ = std::vector<std::byte>();
    });
  }

 private:
  Network& network_;
  Frame frame_;
  std::vector<std::byte> dropped_;
};

}  // namespace carpool::runtime
