#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

namespace carpool::runtime {

// The seam to a reduction's operation.
class Combiner {
 public:
  // Every type that is reduced has a size that divides this.
  static constexpr std::size_t kLargestElement = 32;

  // Element by element, `later` becomes `earlier` combined with `later`.
  virtual void combine(const std::byte* earlier, std::span<std::byte> later) const = 0;

 protected:
  ~Combiner() = default;
};

// What a meeting is for.
struct Agenda {
  enum Kind : std::uint8_t {
    barrier,
    gather,     // The buffers have a block for each rank, but for a send buffer of one.
    broadcast,  // Here and in a reduction they have one block.
    reduction,
  };

  Kind kind = barrier;
  int root = 0;
  const Combiner* combiner = nullptr;
  // This rank needs the MPI to make the call. In a broadcast only the root is heard.
  bool declines = false;
  // How long the root of a broadcast waits for readers of earlier ones, before it hands the call back.
  std::chrono::nanoseconds patience = std::chrono::nanoseconds::max();
};

// What a rank says of a call, along with its first bytes: a digest of the sizes, or one of the two values
// below. In a broadcast it is the root's size.
using Signature = std::uint32_t;
constexpr Signature kDeclined = UINT32_MAX;
constexpr Signature kReadersLag = UINT32_MAX - 1;

constexpr bool is_refusal(Signature signature) { return signature >= kReadersLag; }
constexpr Signature merged(Signature one, Signature other) { return one == other ? one : kDeclined; }

}  // namespace carpool::runtime
