#include "core/settings/options.hpp"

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

TEST(Settings, TakeATimeoutAndACacheLimitAsPeopleWriteThem) {
  for (const auto& [text, seconds] : {std::pair{" 30 ", 30.0},
                                      {"0.5s", 0.5},
                                      {"250 ms", 0.25},
                                      {"2m", 120},
                                      {"OFF", INFINITY},
                                      {"0", INFINITY},
                                      {"", 600}})
    EXPECT_EQ(parse_settings({.timeout = text}).timeout, seconds) << text;
  for (const std::string bad : {"-1", "soon", "nan", "3 days"})
    EXPECT_ERROR(parse_settings({.timeout = bad}), "SHUNT_TIMEOUT=\"" + bad + "\": expected seconds");
  EXPECT_EQ(parse_settings({.cache_limit = "1.5 GiB"}).cache_limit_bytes, 3 << 29);
  EXPECT_EQ(parse_settings({.cache_limit = "0"}).cache_limit_bytes, 0);
  for (const char* bad : {"512", "-1G", "50%", "1e30G"})
    EXPECT_ERROR(parse_settings({.cache_limit = bad}), "SHUNT_CACHE_LIMIT");
}

TEST(Settings, KeepThePathInAPluginsOptionAsItIs) {
  using testing::FieldsAre;
  EXPECT_THAT(
      parse_settings({.plugin_options = "FPGA.Bitstream = /My Designs/a=b.bit ; ;dsp.gain="}).plugin_options,
      testing::ElementsAre(FieldsAre("fpga", "bitstream", "/My Designs/a=b.bit"),
                           FieldsAre("dsp", "gain", "")));
  for (const char* bad : {"bitstream=a", "fpga.bitstream", ".a=b", "fpga.=b"})
    EXPECT_ERROR(parse_settings({.plugin_options = bad}), "expected plugin.option=value");
}

TEST(Settings, NeverSearchTheWorkingDirectoryForAnEmptyPluginFolder) {
  EXPECT_THAT(parse_settings({.plugin_path = ":/a::/b:"}).plugin_folders, testing::ElementsAre("/a", "/b"));
}

TEST(Settings, TakeTheLocalRankFromTheLauncherUnlessItIsGiven) {
  const auto share = [](const char* text) {
    const LocalRank rank = parse_settings({.local_rank = text}).local_rank;
    return std::pair(rank.index, rank.count);
  };
  const Variable index("OMPI_COMM_WORLD_LOCAL_RANK", "1");
  const Variable count("OMPI_COMM_WORLD_LOCAL_SIZE", "3");
  EXPECT_EQ(share(""), std::pair(1, 3));
  EXPECT_EQ(share(" 2/4 "), std::pair(2, 4));
  EXPECT_EQ(share("Off"), std::pair(0, 1));
  for (const char* bad : {"2", "4/4", "-1/4", "1/", "1/2/3", "one"})
    EXPECT_ERROR(share(bad), "SHUNT_LOCAL_RANK");
}

TEST(Settings, TakeTheLocalRankFromAStepOfSlurm) {
  const auto count_on = [](const char* node, const char* tasks) {
    const Variable its_node("SLURM_NODEID", node);
    const Variable list("SLURM_STEP_TASKS_PER_NODE", tasks);
    return parse_settings({}).local_rank.count;
  };
  const Variable index("SLURM_LOCALID", "1");
  EXPECT_EQ(parse_settings({}).local_rank.count, 1) << "a batch script is no step";
  EXPECT_EQ(count_on("0", "4"), 4);
  EXPECT_EQ(count_on("1", "4(x2),3"), 4);
  EXPECT_EQ(count_on("2", "4(x2),3"), 3);
  EXPECT_EQ(count_on("3", "4(x2),3"), 1);
  EXPECT_EQ(count_on("0", "many"), 1);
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
