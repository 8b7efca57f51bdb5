#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace carpool::runtime {

struct Message {
  void* start = nullptr;
  std::int64_t count = 0;
  const void* element_type = nullptr;  // Known to the buffer and the network alone. Null: bytes.

  static Message of(std::span<std::byte> bytes) {
    return {bytes.data(), static_cast<std::int64_t>(bytes.size())};
  }
};

// Between two ranks, the messages of one message class match in order.
enum class MessageClass : std::uint8_t { bundle, direct, meeting };

// The seam to whatever moves bytes between nodes, for one communicator.
class Network {
 public:
  using Request = int;

  virtual Request send(int rank, MessageClass message_class, const Message& message) = 0;
  virtual Request receive(int rank, MessageClass message_class, const Message& message) = 0;

  // True once, when a poll has seen the transfer end. The ticket is then void.
  virtual bool test(Request ticket) = 0;

  virtual bool has_transfers() const = 0;

  // Moves our transfers on, and the program's own. True if one of ours ended.
  virtual bool poll() = 0;

 protected:
  ~Network() = default;
};

}  // namespace carpool::runtime
