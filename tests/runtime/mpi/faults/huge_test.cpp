// Sizes and displacements that do not fit 31 bits, between two ranks.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <array>
#include <span>

#include "common/non_movable.h"
#include "common/units.h"
#include "support/job.h"

namespace carpool::testing {
namespace {

constexpr int kWordsPast2GiB = (2 * kGiB + 3 * kMiB) / sizeof(std::uint64_t) + 5;

// Only the pages that are touched take memory.
class Words : NonMovable {
 public:
  explicit Words(std::size_t count)
      : bytes_(count * sizeof(std::uint64_t)),
        start_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                    0)) {
    EXPECT_NE(start_, MAP_FAILED);
    madvise(start_, bytes_, MADV_HUGEPAGE);
  }
  ~Words() { munmap(start_, bytes_); }

  std::uint64_t* data() const { return static_cast<std::uint64_t*>(start_); }

 private:
  std::size_t bytes_;
  void* start_;
};

void count_up(std::span<std::uint64_t> block, int sender) {
  for (std::uint64_t next = mix(sender); std::uint64_t & word : block) word = next++;
}

bool counts_up(std::span<const std::uint64_t> block, int sender) {
  std::uint64_t wrong_bits = 0;
  for (std::uint64_t next = mix(sender); const std::uint64_t word : block) wrong_bits |= word ^ next++;
  return wrong_bits == 0;
}

}  // namespace

// Rank 0 sends one block. Its own has nothing, so that each rank needs only one buffer.
TEST(Huge, Block) {
  const Words words(kWordsPast2GiB + 1);
  const std::span block(words.data(), kWordsPast2GiB);
  const bool sends = rank_in() == 0;
  if (sends) count_up(block, 0);
  const std::array<int, 2> sent{0, sends ? kWordsPast2GiB : 0};
  const std::array<int, 2> received{sends ? 0 : kWordsPast2GiB, 0};
  const std::array<int, 2> displacements{};
  std::uint64_t unused = 0;
  MPI_Alltoallv(sends ? block.data() : &unused, sent.data(), displacements.data(), MPI_UINT64_T,
                sends ? &unused : block.data(), received.data(), displacements.data(), MPI_UINT64_T,
                MPI_COMM_WORLD);
  EXPECT_TRUE(sends || counts_up(block, 0));
  EXPECT_EQ(words.data()[kWordsPast2GiB], 0U);
}

// One element is the whole block, and rank 1's lies past 2 GiB.
TEST(Huge, ElementInPlace) {
  const Words words(2 * std::size_t{kWordsPast2GiB});
  const int peer = 1 - rank_in();
  const std::span block(words.data() + peer * kWordsPast2GiB, kWordsPast2GiB);
  count_up(block, rank_in());
  const Type whole(MPI_Type_contiguous, kWordsPast2GiB, MPI_UINT64_T);
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, words.data(), 1, whole.get(), MPI_COMM_WORLD);
  EXPECT_TRUE(counts_up(block, peer));
}

TEST(Huge, Displacements) {
  const std::array<int, 2> displacements{2 * kWordsPast2GiB, kWordsPast2GiB};
  for (const int count : {3, 1000, 100'000}) {
    const std::array<int, 2> counts{count, count};
    const Words sent(displacements[0] + count);
    const Words received(displacements[0] + count);
    for (int peer = 0; peer < 2; ++peer)
      count_up(std::span(sent.data() + displacements.at(peer), count), 2 * rank_in() + peer);
    MPI_Alltoallv(sent.data(), counts.data(), displacements.data(), MPI_UINT64_T, received.data(),
                  counts.data(), displacements.data(), MPI_UINT64_T, MPI_COMM_WORLD);
    for (int peer = 0; peer < 2; ++peer)
      EXPECT_TRUE(
          counts_up(std::span(received.data() + displacements.at(peer), count), 2 * peer + rank_in()));
  }
}

}  // namespace carpool::testing
