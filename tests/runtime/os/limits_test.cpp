#include "runtime/os/limits.hpp"

#include <fstream>
#include <map>
#include <sstream>

#include "runtime/os/core_use.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

/// The files are named from /sys/fs/cgroup.
ControlGroups groups_with(const char* memberships, std::map<std::string, std::string> files) {
  const std::filesystem::path root = scratch_folder();
  files["../../../proc/self/cgroup"] = memberships;
  for (const auto& [name, text] : files) {
    const std::filesystem::path file = (root / "sys/fs/cgroup" / name).lexically_normal();
    create_directories(file.parent_path());
    std::ofstream(file) << text << "\n";
  }
  return ControlGroups(root);
}

TEST(ControlGroups, GiveTheTightestLimitAboveAStepOfSlurm) {
  const ControlGroups groups =
      groups_with("0::/job/step", {{"job/cpu.max", "250000 100000"},
                                   {"job/step/cpu.max", "max 100000"},
                                   {"job/memory.max", "8000"},
                                   {"job/memory.current", "7000"},
                                   {"job/memory.stat", "active_file 10\ninactive_file 200"},
                                   {"job/step/memory.max", "6000"},
                                   {"job/step/memory.current", "1000"},
                                   {"job/step/pids.max", "100"},
                                   {"job/step/pids.current", "7"}});
  EXPECT_EQ(groups.cores(), 2.5);
  EXPECT_EQ(groups.memory_bytes(), 6000);
  EXPECT_EQ(groups.free_memory_bytes(), 1210);
  EXPECT_EQ(groups.free_tasks(), 93);
}

TEST(ControlGroups, OfTheFirstVersionAreFoundAtTheRootOfAContainer) {
  const ControlGroups groups =
      groups_with("5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n1:name=systemd:/docker/a",
                  {{"cpu,cpuacct/cpu.cfs_quota_us", "150000"},
                   {"cpu,cpuacct/cpu.cfs_period_us", "50000"},
                   {"memory/memory.limit_in_bytes", "4096"},
                   {"memory/memory.usage_in_bytes", "1096"},
                   {"memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50"}});
  EXPECT_EQ(groups.cores(), 3);
  EXPECT_EQ(groups.memory_bytes(), 4096);
  EXPECT_EQ(groups.free_memory_bytes(), 3050);
}

TEST(ControlGroups, WithoutLimitsGiveNone) {
  const ControlGroups groups =
      groups_with("2:cpu:/\n1:memory:/\n0::/", {{"cpu/cpu.cfs_quota_us", "-1"},
                                                {"memory/memory.limit_in_bytes", "9223372036854771712"},
                                                {"memory.max", "max"},
                                                {"pids.max", "max"}});
  EXPECT_EQ(groups.cores(), std::nullopt);
  EXPECT_EQ(groups.memory_bytes(), std::nullopt);
  EXPECT_EQ(groups.free_tasks(), std::nullopt);
}

TEST(CoreUse, CountsOnlyTheJobsCpusAndNoNicedWork) {
  std::istringstream statistics(
      "cpu  1110 3000 222 9 9 0 0 0 0 0\ncpu0 1000 1000 200 3 3 0 0 0 0 0\ncpu1 100 1000 20 3 3 0 0 0 0 0\n"
      "cpu12 10 1000 2 3 3 0 0 0 0 0\nintr 5 6 7 8\n");
  cpu_set_t cpus{};
  CPU_SET(1, &cpus);
  CPU_SET(12, &cpus);
  EXPECT_EQ(busy_ticks_in(statistics, cpus), 132);
}

}  // namespace
}  // namespace shunt::test
