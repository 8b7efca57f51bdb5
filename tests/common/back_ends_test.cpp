#include "common/back_ends.h"

#include <gtest/gtest.h>

#include <vector>

namespace carpool {
namespace {

std::string_view back_end_among(std::initializer_list<std::string_view> names, std::string_view interface) {
  std::vector<BackEnd> built;
  for (const std::string_view name : names) built.push_back({name, "", ""});
  const BackEnd* found = back_end_for(interface, built);
  return found != nullptr ? found->name : "none";
}

TEST(BackEnds, TheOwnComesFirstAndOnlyOpenMpi3To5StandInForEachOther) {
  EXPECT_EQ(back_end_among({"openmpi4", "openmpi5"}, "openmpi5"), "openmpi5");
  EXPECT_EQ(back_end_among({"mpich", "openmpi4"}, "openmpi5"), "openmpi4");
  EXPECT_EQ(back_end_among({"openmpi5"}, "openmpi3"), "openmpi5");
  EXPECT_EQ(back_end_among({"openmpi4", "openmpi5"}, "openmpi2"), "none");
  EXPECT_EQ(back_end_among({"openmpi4", "openmpi5"}, "openmpi6"), "none");
  EXPECT_EQ(back_end_among({"mpich", "openmpi5"}, "abi"), "none");
  EXPECT_EQ(back_end_among({"abi", "mpich"}, ""), "none");
}

}  // namespace
}  // namespace carpool
