#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "runtime/engine/signature.h"

namespace carpool::runtime {

// The buffer of one message of a hierarchical collective. It is received into room for the largest, so that
// ranks whose counts differ still exchange the same messages.
class Frame {
 public:
  struct alignas(16) Header {
    Signature signature;
    std::uint32_t bytes;
  };

  explicit Frame(std::size_t largest_payload) : largest_payload_(largest_payload) {}

  // Pages that no message reaches are never touched.
  Header& header() {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    if (!headers_) headers_ = std::make_unique_for_overwrite<Header[]>(2 + largest_payload_ / sizeof(Header));
    return headers_[0];
  }

  // Gives the payload, which is empty after a refusal, for the caller to fill in.
  std::span<std::byte> prepare(Signature signature, std::size_t bytes) {
    header() = {signature, is_refusal(signature) ? 0 : static_cast<std::uint32_t>(bytes)};
    return payload();
  }
  void write(Signature signature, std::span<const std::byte> bytes) {
    const std::span<std::byte> space = prepare(signature, bytes.size());
    std::ranges::copy(bytes.first(space.size()), space.begin());
  }

  std::span<std::byte> payload() { return message().subspan(sizeof(Header)); }
  std::span<std::byte> message() { return room().first(sizeof(Header) + header().bytes); }
  std::span<std::byte> room() {
    return {reinterpret_cast<std::byte*>(&header()), sizeof(Header) + largest_payload_};
  }

 private:
  std::size_t largest_payload_;
  std::unique_ptr<Header[]> headers_;  // NOLINT(modernize-avoid-c-arrays): a vector would clear it
};

}  // namespace carpool::runtime
