#include "core/options.hpp"

#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

size_t limit_of(const std::string& text) {
  return parse_settings({.memory_limit = text}).memory_limit.of(size_t{100} << 30);
}

TEST(Settings, TakeAMemoryLimitAsPeopleTypeIt) {
  for (const char* half :
       {"0.5", ".5", "50%", " 50 % ", "50G", "50g", "50GB", "50 GiB", "51200M", "53687091200", "50G\r"}) {
    EXPECT_EQ(limit_of(half), size_t{50} << 30) << half;
  }
  EXPECT_EQ(limit_of("1.5K"), 1536);
  EXPECT_EQ(limit_of("1T"), size_t{100} << 30);
}

TEST(Settings, RefuseAMemoryLimitByName) {
  for (const std::string bad : {"lots", "0", "-1G", "80", "120%", "8X", "0,8", "nan", "inf", "1e30G", "G"}) {
    EXPECT_ERROR(limit_of(bad), "SHUNT_MEMORY_LIMIT=\"" + bad +
                                    "\": expected a fraction (0.8), a percentage (80%) or a size (8G)");
  }
}

TEST(Settings, TakeADeviceListWithSpacesAndCapitals) {
  const DeviceList list = parse_settings({.devices = " CUDA:1, opencl ,"}).devices;
  EXPECT_TRUE(list.names("cuda", 1));
  EXPECT_FALSE(list.names("cuda", 0));
  EXPECT_TRUE(list.names("opencl", 7));
  EXPECT_FALSE(list.names("cpu"));
}

TEST(Settings, RefuseAMalformedDeviceByName) {
  for (const std::string bad : {"cuda:", ":0", "cuda:x", "cuda:-1", "cuda:0:1", "cuda:99999999999"}) {
    EXPECT_ERROR(parse_settings({.force = bad}), "SHUNT_FORCE=\"" + bad + "\": expected devices");
  }
  EXPECT_ERROR(parse_settings({.log = "loud"}),
               "SHUNT_LOG=\"loud\": expected off, error, warning, info or debug");
}

TEST(Settings, NeverSearchTheWorkingDirectoryForAnEmptyPluginFolder) {
  EXPECT_THAT(parse_settings({.plugin_path = ":/a::/b:"}).plugin_folders, testing::ElementsAre("/a", "/b"));
}

TEST(Settings, FollowXdgForTheCache) {
  const Variable home("HOME", "/home/ada");
  const Variable relative("XDG_CACHE_HOME", "not/absolute");
  EXPECT_EQ(parse_settings({}).cache_dir, "/home/ada/.cache/shunt");
  EXPECT_EQ(parse_settings({.cache_dir = "~/mine"}).cache_dir, "/home/ada/mine");
  const Variable absolute("XDG_CACHE_HOME", "/fast");
  EXPECT_EQ(parse_settings({}).cache_dir, "/fast/shunt");
}

}  // namespace
}  // namespace shunt::test
