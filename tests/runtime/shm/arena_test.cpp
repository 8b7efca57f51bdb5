#include "runtime/shm/arena.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "common/error.h"
#include "support/scratch.h"

namespace carpool {

using namespace runtime;

class ArenaTest : public ::testing::Test {
 protected:
  void detach(std::size_t region_offset) const {
    ++reinterpret_cast<RegionHeader*>(arena.segment().at(region_offset))->detached;
  }

  static constexpr Staging kStaging{kMiB};
  Segments segments;
  Arena arena{segments, "/dev/shm", kStaging};
};

TEST_F(ArenaTest, ReturnsARegionOnlyAfterItsLastSharerHasLeft) {
  const std::size_t room = arena.region_room();
  auto region = arena.try_region(room).region;
  ASSERT_TRUE(region);
  const std::size_t offset = region->offset();
  region->share_among(2);
  detach(offset);
  region.reset();
  EXPECT_EQ(arena.try_region(64).refusal, Reason::no_lease);
  detach(offset);
  EXPECT_EQ(arena.region_room(), room);
}

TEST_F(ArenaTest, JoinsReturnedRegionsIntoOnePiece) {
  const std::size_t room = arena.region_room();
  std::vector<std::unique_ptr<Region>> regions;
  for (const std::size_t bytes : {100, 5000, 64, 70'000, 1})
    regions.push_back(arena.try_region(bytes).region);
  for (const int index : {1, 3, 2, 0, 4}) regions[index].reset();
  EXPECT_TRUE(arena.try_region(room).region);
}

TEST_F(ArenaTest, EvictsScratchSpaceOnlyWhenItIsReleasedAndRead) {
  const auto region = arena.try_region(64).region;
  bool is_read = false;
  Scratch first(*region, [&is_read] { return is_read; });
  Scratch second(*region, [] { return true; });
  ASSERT_TRUE(first.try_acquire(kStaging.scratch()));
  is_read = true;
  EXPECT_FALSE(second.try_acquire(64));
  is_read = false;
  first.release();
  EXPECT_FALSE(second.try_acquire(64));
  is_read = true;
  EXPECT_TRUE(second.try_acquire(64));
  second.release();
}

TEST_F(ArenaTest, BacksOnlyWhatIsUsedAndAdmitsOnlyItsUser) {
  const auto region = arena.try_region(100 * kKiB).region;
  struct stat file {};
  ASSERT_EQ(fstat(arena.segment().name().descriptor, &file), 0);
  EXPECT_GE(file.st_blocks * 512U, 100 * kKiB);
  EXPECT_LT(file.st_blocks * 512U, 200 * kKiB);
  EXPECT_EQ(file.st_mode & 0777U, 0600U);
  EXPECT_EQ(file.st_nlink, 0U);
}

TEST(Segment, IsSharedWithWhoeverKnowsItsName) {
  const Segment own("/dev/shm", kMiB);
  const Segment neighbour(own.name());
  *own.at(100) = std::byte{42};
  EXPECT_EQ(*neighbour.at(100), std::byte{42});

  SegmentName stale = own.name();
  ++stale.key;
  EXPECT_THROW(Segment{stale}, Error);
  EXPECT_THROW(Segment(testing::ScratchDirectory().path() / "missing", kMiB), Error);
}

}  // namespace carpool
