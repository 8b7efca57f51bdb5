#include "common/units.h"

#include <gtest/gtest.h>

#include "common/error.h"

namespace carpool {

TEST(Units, ReadsSizesAsPeopleTypeThem) {
  EXPECT_EQ(parse_bytes("512"), 512U);
  for (const char* text : {"4K", "4k", "4KiB", " 4 kib\r", "4096B"})
    EXPECT_EQ(parse_bytes(text), 4096U) << text;
  EXPECT_EQ(parse_bytes("8M"), 8388608U);
  EXPECT_EQ(parse_bytes("3G"), 3221225472U);
}

TEST(Units, RefusesWhatIsNoSizeOrAnAmbiguousOne) {
  for (const char* text :
       {"", "K", "-1", "1.5K", "4KB", "4Q", "0x10", "99999999999999999999", "17179869184G"}) {
    EXPECT_THROW(parse_bytes(text), Error) << text;
  }
}

TEST(Units, WritesSizesAndTimes) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(4096), "4 KiB");
  EXPECT_EQ(format_bytes(1572864), "1.5 MiB");
  EXPECT_EQ(format_seconds(2.5), "2.50 s");
  EXPECT_EQ(format_seconds(0.0125), "12.50 ms");
  EXPECT_EQ(format_seconds(3.4e-7), "0.34 us");
}

}  // namespace carpool
