#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/engine/reduce/combiner.h"
#include "runtime/engine/reduce/tree.h"
#include "runtime/shm/stores.h"

namespace carpool::runtime {

// The joins that turn some partial results into fewer.
class Merge {
 public:
  Merge() = default;
  // To one output, with the inputs in their order.
  explicit Merge(int inputs);
  // Inputs and outputs are vertices of the tree.
  Merge(const ReductionTree& tree, std::span<const int> inputs, std::span<const int> outputs);

  std::size_t outputs() const { return outputs_; }

  // `input` gives each one's address, and is only read. The outputs follow each other in `to`.
  void run(const Combiner& combiner, const auto& input, std::span<std::byte> to,
           std::vector<std::byte>& temporaries) const {
    if (to.empty()) return;
    const std::size_t bytes = outputs_ == 1 ? to.size() : to.size() / outputs_;
    if (temporaries.size() < temporaries_ * bytes) temporaries.resize(temporaries_ * bytes);
    const auto place = [&](std::size_t index) {
      return index < outputs_ ? &to[index * bytes] : &temporaries[(index - outputs_) * bytes];
    };
    for (const auto [action, from, into] : instructions_) {
      const std::byte* source = action == Action::join_place ? place(from) : input(from);
      action == Action::copy_input ? copy_bytes(place(into), source, bytes)
                                   : combiner.combine(source, {place(into), bytes});
    }
  }

 private:
  enum class Action : std::uint8_t { copy_input, join_input, join_place };
  // The places are the outputs, and then the temporaries.
  struct Instruction {
    Action action;
    std::size_t from;
    std::size_t into;
  };

  void evaluate(const ReductionTree& tree, std::span<const int> input_at, int vertex, std::size_t into,
                std::size_t depth);

  std::size_t outputs_ = 1;
  std::size_t temporaries_ = 0;
  std::vector<Instruction> instructions_;
};

}  // namespace carpool::runtime
