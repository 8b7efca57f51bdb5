#include "common/settings.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "common/text.h"
#include "common/units.h"

namespace carpool {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

SettingsReading reading_with(const char* variable, const char* value) {
  setenv(variable, value, 1);
  SettingsReading reading = read_settings_from_environment();
  unsetenv(variable);
  return reading;
}

}  // namespace

TEST(Settings, HaveThePromisedDefaults) {
  const Settings settings = default_settings();
  EXPECT_EQ(settings.policy, Policy::automatic);
  EXPECT_EQ(settings.staging_bytes, 8 * kMiB);
  EXPECT_FALSE(settings.summary);
  EXPECT_EQ(settings.summary_json, "");
}

TEST(Settings, LeaveARecordedJobAsItIsUnlessAsked) {
  EXPECT_EQ(reading_with("CARPOOL_PROFILE", "here").settings.policy, Policy::never);
  setenv("CARPOOL_POLICY", "auto", 1);
  EXPECT_EQ(reading_with("CARPOOL_PROFILE", "here").settings.policy, Policy::automatic);
  unsetenv("CARPOOL_POLICY");
}

TEST(Settings, ForgiveCaseAndBlanks) {
  EXPECT_EQ(reading_with("CARPOOL_POLICY", " Always\r").settings.policy, Policy::always);
  EXPECT_EQ(reading_with("CARPOOL_POLICY", "").settings.policy, Policy::automatic);
  for (const char* on : {"1", "on", "YES", "true"})
    EXPECT_TRUE(reading_with("CARPOOL_SUMMARY", on).settings.summary);
  for (const char* off : {"0", "off", "no", "False"})
    EXPECT_FALSE(reading_with("CARPOOL_SINGLE_COPY", off).settings.single_copy);
  EXPECT_THAT(reading_with("CARPOOL_PRETEND_NODES", "0, 0,7").settings.pretend_nodes, ElementsAre(0, 0, 7));
}

TEST(Settings, NameABadValueAndKeepTheDefault) {
  for (const Setting& setting : setting_table()) {
    const bool is_path =
        setting.default_text.starts_with('/') || contains_any(setting.variable, {"_JSON", "_PROFILE"});
    if (is_path) continue;
    EXPECT_THAT(reading_with(setting.variable, "-x").errors,
                ElementsAre(AllOf(HasSubstr(setting.variable), HasSubstr("'-x'"))));
  }
  const SettingsReading reading = reading_with("CARPOOL_STAGING", "1K");
  EXPECT_THAT(reading.errors, ElementsAre(HasSubstr("between 256 KiB and 1 GiB")));
  EXPECT_EQ(reading.settings.staging_bytes, 8 * kMiB);
}

TEST(Settings, WarnOfAMisspeltVariable) {
  EXPECT_THAT(reading_with("CARPOOL_POLCY", "never").warnings, ElementsAre(HasSubstr("CARPOOL_POLCY")));
  EXPECT_THAT(reading_with("CARPOOL_ROOT", "/opt/carpool").warnings, ElementsAre());
}

}  // namespace carpool
