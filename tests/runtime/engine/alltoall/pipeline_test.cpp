
#include "runtime/engine/alltoall/pipeline.h"

#include "runtime/engine/test_buffer.h"
#include "runtime/engine/test_team.h"

namespace carpool::testing {

// A reader that is preempted after a block's last chunk may find the next call's, at the very next offset.
TEST(Pipeline, LeavesTheChunksThatFollowItsBlock) {
  constexpr std::size_t kChunkBytes = 100;
  Cluster cluster(nodes_of({2}), default_settings());
  TestTeam team(cluster);
  const Bytes contents = payload(1, 0, 1, 2 * kChunkBytes);
  const TestBuffer send({{}, contents}, true);
  CollectiveArgs sending{kAlltoall, send.buffer(), send.buffer(), true};
  PipelineWriter writer(team.group(0), kPipelineChunks * kChunkBytes);
  writer.enqueue(1);
  writer.advance(sending, 1);

  const TestBuffer receive({Bytes(contents.size()), {}}, true);
  CollectiveArgs receiving{kAlltoall, receive.buffer(), receive.buffer()};
  EXPECT_EQ(read_pipeline(team.group(1), 0, {kChunkBytes, 0, SIZE_MAX}, receiving), kChunkBytes);
  EXPECT_EQ(read_pipeline(team.group(1), 0, {contents.size(), kChunkBytes, SIZE_MAX}, receiving),
            contents.size());
  EXPECT_EQ(receive.block(0), contents);
}

}  // namespace carpool::testing
