#include "runtime/shm/arena.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "common/error.h"
#include "support/scratch.h"

namespace carpool {

using namespace runtime;

class ArenaTest : public ::testing::Test {
 protected:
  void depart(std::size_t lease_offset) const {
    ++reinterpret_cast<LeaseHeader*>(arena.segment().at(lease_offset))->departures;
  }

  static constexpr Staging kStaging{kMiB};
  Segments segments;
  Arena arena{segments, "/dev/shm", kStaging};
};

TEST_F(ArenaTest, ReturnsALeaseOnlyAfterItsLastSharerHasLeft) {
  const std::size_t room = arena.lease_room();
  auto lease = arena.try_lease(room).lease;
  ASSERT_TRUE(lease);
  const std::size_t offset = lease->offset();
  lease->share_among(2);
  depart(offset);
  lease.reset();
  EXPECT_EQ(arena.try_lease(64).refusal, Reason::no_lease);
  depart(offset);
  EXPECT_EQ(arena.lease_room(), room);
}

TEST_F(ArenaTest, JoinsReturnedLeasesIntoOnePiece) {
  const std::size_t room = arena.lease_room();
  std::vector<std::unique_ptr<Lease>> leases;
  for (const std::size_t bytes : {100, 5000, 64, 70'000, 1}) leases.push_back(arena.try_lease(bytes).lease);
  for (const int index : {1, 3, 2, 0, 4}) leases[index].reset();
  EXPECT_TRUE(arena.try_lease(room).lease);
}

TEST_F(ArenaTest, TakesBulkSpaceOnlyWhenItIsParkedAndRead) {
  const auto lease = arena.try_lease(64).lease;
  bool is_read = false;
  Bulk first(*lease, [&is_read] { return is_read; });
  Bulk second(*lease, [] { return true; });
  ASSERT_TRUE(first.try_hold(kStaging.bulk()));
  is_read = true;
  EXPECT_FALSE(second.try_hold(64));
  is_read = false;
  first.park();
  EXPECT_FALSE(second.try_hold(64));
  is_read = true;
  EXPECT_TRUE(second.try_hold(64));
  second.park();
}

TEST_F(ArenaTest, BacksOnlyWhatIsUsedAndAdmitsOnlyItsUser) {
  const auto lease = arena.try_lease(100 * kKiB).lease;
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
