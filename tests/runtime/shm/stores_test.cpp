#include "runtime/shm/stores.h"

#include <gtest/gtest.h>

#include "support/payload.h"

namespace carpool {

using namespace runtime;

TEST(Stores, CopyExactlyTheBytesAskedFor) {
  const testing::Bytes source = testing::payload(1, 0, 0, 5000);
  std::vector<std::size_t> sizes{2047, 2048, 2049, 4096, 4999};
  for (std::size_t bytes = 0; bytes <= 130; ++bytes) sizes.push_back(bytes);
  for (const std::size_t bytes : sizes) {
    alignas(kCacheLine) std::array<std::byte, 5100> expected{};
    alignas(kCacheLine) std::array<std::byte, 5100> copied{};
    alignas(kCacheLine) std::array<std::byte, 5100> streamed{};
    std::copy_n(&source[1], bytes, &expected[kCacheLine]);
    copy_bytes(&copied[kCacheLine], &source[1], bytes);
    stream_to(&streamed[kCacheLine], {&source[1], bytes});
    ASSERT_EQ(copied, expected) << bytes;
    ASSERT_EQ(streamed, expected) << bytes;
  }
}

}  // namespace carpool
