#pragma once

#include <cstddef>
#include <cstring>
#include <span>

namespace carpool::runtime {

// A reduction's operation.
class Combiner {
 public:
  virtual std::size_t element_bytes() const = 0;

  // Element by element, `later` becomes `earlier` combined with `later`.
  virtual void combine(const std::byte* earlier, std::span<std::byte> later) const = 0;

 protected:
  ~Combiner() = default;
};

// For Carpool's own reductions.
template <typename Number>
class NumberCombiner final : public Combiner {
 public:
  explicit constexpr NumberCombiner(Number (*operation)(Number, Number)) : operation_(operation) {}

  std::size_t element_bytes() const override { return sizeof(Number); }

  void combine(const std::byte* earlier, std::span<std::byte> later) const override {
    for (std::size_t offset = 0; offset < later.size(); offset += sizeof(Number)) {
      Number one{};
      Number other{};
      std::memcpy(&one, earlier + offset, sizeof one);
      std::memcpy(&other, &later[offset], sizeof other);
      other = operation_(one, other);
      std::memcpy(&later[offset], &other, sizeof other);
    }
  }

 private:
  Number (*operation_)(Number, Number);
};

template <typename Number>
inline constexpr NumberCombiner<Number> kSum([](Number one, Number other) { return one + other; });
template <typename Number>
inline constexpr NumberCombiner<Number> kCommonBits([](Number one, Number other) { return one & other; });
template <typename Number>
inline constexpr NumberCombiner<Number> kMaximum([](Number one, Number other) {
  return one < other ? other : one;
});

}  // namespace carpool::runtime
