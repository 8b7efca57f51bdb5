#include "runtime/engine/alltoall/pipe.h"

#include <gtest/gtest.h>

#include "runtime/engine/crew.h"
#include "runtime/engine/test_buffer.h"

namespace carpool::testing {

using namespace runtime;

// A reader that is preempted after a block's last chunk may find the next call's, at the very next offset.
TEST(Pipe, LeavesTheChunksThatFollowItsBlock) {
  constexpr std::size_t kChunkBytes = 100;
  Cluster cluster(nodes_of({2}), default_settings());
  Crew crew(cluster);
  const Bytes contents = payload(1, 0, 1, 2 * kChunkBytes);
  const TestBuffer send({{}, contents}, true);
  CollectiveArgs sending{send.buffer(), send.buffer(), true};
  PipeWriter writer(crew.group(0), kPipeChunks * kChunkBytes);
  writer.enqueue(1);
  writer.advance(sending, 1);

  const TestBuffer receive({Bytes(contents.size()), {}}, true);
  CollectiveArgs receiving{receive.buffer(), receive.buffer()};
  EXPECT_EQ(read_pipe(crew.group(1), 0, {kChunkBytes, 0, SIZE_MAX}, receiving), kChunkBytes);
  EXPECT_EQ(read_pipe(crew.group(1), 0, {contents.size(), kChunkBytes, SIZE_MAX}, receiving),
            contents.size());
  EXPECT_EQ(receive.block(0), contents);
}

}  // namespace carpool::testing
