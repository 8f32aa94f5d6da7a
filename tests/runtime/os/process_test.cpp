#include "runtime/os/process.hpp"

#include <sys/wait.h>

#include <atomic>
#include <thread>

#include "runtime/os/at_once.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

TEST(Fork, WaitsForLoadingAndLetsItsHelpersLoadToo) {
  process::watch();
  std::atomic<bool> has_forked = false;
  std::jthread forker;
  {
    const process::Loading loading;
    forker = std::jthread([&] {
      const pid_t child = fork();
      if (child == 0) _exit(0);
      has_forked = true;
      waitpid(child, nullptr, 0);
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    ASSERT_TRUE(run_at_once(2, [](size_t) { const process::Loading helper; }));
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_FALSE(has_forked);
  }
  forker.join();
  EXPECT_TRUE(has_forked);
}

}  // namespace
}  // namespace shunt::test
