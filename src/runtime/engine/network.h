#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace carpool::runtime {

// The MPI's handle of a datatype, which only the binding looks into.
enum class TypeHandle : std::uintptr_t { bytes };

struct Message {
  void* start = nullptr;
  std::int64_t count = 0;
  TypeHandle type = TypeHandle::bytes;

  static Message of(std::span<std::byte> bytes) {
    return {bytes.data(), static_cast<std::int64_t>(bytes.size())};
  }
};

// Between two ranks, messages of the same class match in order.
enum class MessageClass : std::uint8_t { bundle, direct, hierarchical };

// Point-to-point messages within one team.
class Network {
 public:
  using Request = int;

  virtual Request send(int rank, MessageClass message_class, const Message& message) = 0;
  virtual Request receive(int rank, MessageClass message_class, const Message& message) = 0;

  // True once a poll has seen the transfer complete. The request is then freed.
  virtual bool test(Request request) = 0;

  virtual bool has_transfers() const = 0;

  // Progresses Carpool's transfers and the program's own. True if one of Carpool's completed.
  virtual bool poll() = 0;

 protected:
  ~Network() = default;
};

}  // namespace carpool::runtime
