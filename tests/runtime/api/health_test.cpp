#include <shunt/health.hpp>
#include <shunt/runtime.hpp>

#include "runtime/evaluate/runtime.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class HealthOf : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    configure({.plugin_path = programs_folder() / "flawed",
               .cache_dir = scratch_folder(),
               .log = "off",
               .plugin_options = "flawed.kind=fixed"});
    Runtime::instance().inventory().platforms();
  }

  static Health with_fault(const char* fault) {
    static constexpr shunt_host host{sizeof(shunt_host), SHUNT_ABI_MAJOR};
    load_plugin(programs_folder() / "flawed/libshunt_flawed.so", host)
        .set_options({{"flawed", "fault", fault}});
    return check_health("flawed:0");
  }

  static Health with_short_timeout(const char* fault) {
    const Settings usual = settings();
    Settings hasty = usual;
    hasty.timeout = "0.3";
    configure(hasty);
    Health health = with_fault(fault);
    configure(usual);
    return health;
  }
};

TEST_F(HealthOf, TheCpuAndASoundDeviceIsGood) {
  for (const Health& health : {check_health("cpu"), with_fault("")}) {
    EXPECT_THAT(health.problems, IsEmpty()) << health.device;
    EXPECT_TRUE(health.healthy);
    EXPECT_GT(health.cases_passed, 8);
  }
}

TEST_F(HealthOf, AFlawedDeviceNamesTheCase) {
  const Health health = with_fault("write_past_the_end");
  EXPECT_FALSE(health.healthy);
  EXPECT_EQ(health.device, "flawed:0");
  EXPECT_THAT(health.problems, Contains(testing::ContainsRegex("^failed: gemm float32, .* past the end")));
}

TEST_F(HealthOf, ASilentDeviceComesAfterTheTimeout) {
  EXPECT_THAT(with_short_timeout("silent_event").problems, ElementsAre(testing::StartsWith("hung: copies")));
}

TEST_F(HealthOf, ADeviceThatIsStuckInACallComesAfterTheTimeout) {
  EXPECT_THAT(with_short_timeout("hang").problems, ElementsAre(testing::StartsWith("hung: queues")));
}

TEST_F(HealthOf, WhatIsNotOneDeviceIsAnError) {
  EXPECT_ERROR(check_health("tpu"), "unknown device \"tpu\"");
  EXPECT_ERROR(check_health("flawed:3"), "there is no flawed:3");
  EXPECT_ERROR(check_health("cpu,flawed"), "expected one device");
  EXPECT_ERROR(check_health(""), "expected one device");
}

// It comes last, since it loses the device.
TEST_F(HealthOf, ALostDeviceIsBadAndItGetsNoCall) {
  ASSERT_TRUE(with_fault("").healthy);
  for (Device* device : Runtime::instance().inventory().devices()) {
    if (device->id() == "flawed:0") device->note_failure({SHUNT_FAILED, "it fell off the bus"}, nullptr);
  }
  const Health health = with_fault("crash");
  EXPECT_FALSE(health.healthy);
  EXPECT_THAT(health.problems, ElementsAre(HasSubstr("it failed earlier")));
}

}  // namespace
}  // namespace shunt::test
