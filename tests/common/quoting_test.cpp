#include "common/quoting.h"

#include <gtest/gtest.h>

namespace carpool {

TEST(Quoting, LeavesNoControlCharacter) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b\xc2\xb5s"), "a?[2J??\xc2\xb5s");
  EXPECT_EQ(shell_quoted("a\x1b;'"), R"sh('a'"$(printf '\033')"';'\''')sh");
}

TEST(Quoting, ShowsValuesOnlyOfKnownSettings) {
  EXPECT_EQ(say_setting("UCX_TLS", "a;cmd"), "UCX_TLS='a;cmd'");
  EXPECT_EQ(say_setting("UCX_PASS", "secret"), "UCX_PASS");
  EXPECT_EQ(without_unknown_values("rank=3 failed with UCX_TLS=rc token='a b' c"),
            "rank=3 failed with UCX_TLS=rc token=...");
}

TEST(Quoting, SplitsShellTextOutsideQuotesAndComments) {
  const std::vector<ShellCommand> commands{{"A='x; y'", "a#b"}, {"c"}, {R"("it's)"}};
  EXPECT_EQ(split_shell_text("A='x; y'\ta#b;c # d; e\n \"it's", ";\n"), commands);
  EXPECT_EQ(shell_unquoted(R"(a="it's"' "')"), R"(a=it's ")");
}

}  // namespace carpool
