#include "runtime/engine/buffer.h"

#include <gtest/gtest.h>

#include <array>

namespace carpool::testing {

using namespace runtime;
namespace {

struct NoAccess final : BlockAccess {
  void read(int, std::size_t, std::span<std::byte>) const override { FAIL(); }
  void write(int, std::size_t, std::span<const std::byte>) const override { FAIL(); }
};

}  // namespace

TEST(Buffer, BlocksAreOnePieceOnlyIfEachFollowsTheLast) {
  const std::array<std::byte, 32> memory{};
  const auto start = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::array<Block, 4> blocks{{{start, 8}, {start + 24, 8}, {start + 16, 8}, {start + 8, 8}}};
  const NoAccess access;
  const Buffer plain(blocks, 8, access, true);
  EXPECT_EQ(plain.in_one_piece(std::array{0, 3, 2}), memory.data());
  EXPECT_EQ(plain.in_one_piece(std::array{0, 1, 2}), nullptr);
  EXPECT_EQ(Buffer(blocks, 8, access, false).in_one_piece(std::array{0, 3, 2}), nullptr);
}

}  // namespace carpool::testing
