// Wherever a file lies, `save` either replaces its contents or leaves it as it was.
#include <fcntl.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t stranger = 54321;

class Save : public testing::Test {
 protected:
  /// Many pages.
  static constexpr int64_t count = 20'000;

  Save() { save(path, arange(count)); }

  static testing::AssertionResult counts_up(const Array& x, int64_t length, size_t step = 1) {
    if (x.size() != length) return testing::AssertionFailure() << "it has " << x.size() << " elements";
    return has_elements<int64_t>(x, [&](size_t i) { return step * i; });
  }

  /// Each is saved while an array is mapped from the file: that array, a longer one and a shorter one.
  static void expect_to_save_over_a_mapping(const std::string& file) {
    const Array mapped = load_mapped(file);
    save(file, mapped);
    EXPECT_TRUE(counts_up(load(file), count));
    save(file, arange(2 * count) * 2);
    EXPECT_TRUE(counts_up(load(file), 2 * count, 2));
    const Array pending = load_mapped(file) * 2;
    save(file, mapped[Slice{0, 3}] * 3);
    EXPECT_TRUE(counts_up(load(file), 3, 3));
    EXPECT_TRUE(counts_up(mapped, count));
    EXPECT_TRUE(counts_up(pending, 2 * count, 4));
  }

  /// On a thread that works in the folder, and that root's rights over files are taken from.
  void as_a_user(const std::function<void()>& body) const {
    std::jthread([&] {
      ASSERT_EQ(unshare(CLONE_FS), 0);
      ASSERT_EQ(chdir(folder.c_str()), 0);
      if (geteuid() == 0) setfsuid(stranger);
      EXPECT_NO_THROW(body());
    }).join();
  }

  /// On a thread whose mounts nothing else sees.
  static void with_own_mounts(const std::function<void()>& body) {
    bool is_allowed = false;
    std::jthread([&] {
      is_allowed =
          unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
      if (!is_allowed) return;
      EXPECT_NO_THROW(body());
    }).join();
    if (!is_allowed) GTEST_SKIP() << "this user may not mount";
  }

  [[nodiscard]] std::ptrdiff_t files_in_folder() const {
    return std::distance(fs::directory_iterator(folder), {});
  }

  const Placement on_the_cpu{"cpu"};
  const std::string folder = scratch_folder();
  const std::string path = folder + "/x.npy";
};

TEST_F(Save, KeepsTheOldFileIfItFails) {
  EXPECT_ERROR(save(path, take(asarray({1}), arange(2))), "out of range");
  EXPECT_ERROR(save(path, zeros({1LL << 50})), "save: the array of shape");
  EXPECT_TRUE(counts_up(load(path), count));
  EXPECT_ERROR(save("/no/such/x.npy", zeros({})), "save: cannot write \"/no/such/x.npy\": No such file");
  EXPECT_ERROR(save("/dev/full", zeros({})), "No space left");
}

TEST_F(Save, LeavesMappedArraysAsTheyWere) { expect_to_save_over_a_mapping(path); }

TEST_F(Save, FollowsALinkAndKeepsThePermissions) {
  constexpr fs::perms permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(path, permissions);
  fs::create_symlink("x.npy", folder + "/link");
  save(folder + "/link", asarray({BFloat16(1.5)}));
  EXPECT_EQ(load(path).item<float>(), 1.5);
  EXPECT_EQ(fs::status(path).permissions(), permissions);

  fs::remove(path);
  save(folder + "/link", arange(3));
  EXPECT_TRUE(counts_up(load(path), 3));
}

TEST_F(Save, KeepsTheOwnerAndTheAttributes) {
  if (chown(path.c_str(), stranger, stranger) != 0) GTEST_SKIP() << "this user may not give a file away";
  const bool has_attributes = setxattr(path.c_str(), "user.unit", "K", 1, 0) == 0;
  save(path, arange(3));
  struct stat status{};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(std::pair(status.st_uid, status.st_gid), std::pair(stranger, gid_t{stranger}));
  EXPECT_EQ(getxattr(path.c_str(), "user.unit", nullptr, 0), has_attributes ? 1 : -1);
}

TEST_F(Save, LeavesTheOldContentsToOtherHardLinks) {
  fs::create_hard_link(path, folder + "/other.npy");
  expect_to_save_over_a_mapping(path);
  EXPECT_TRUE(counts_up(load(folder + "/other.npy"), count));
  EXPECT_EQ(files_in_folder(), 2);
}

TEST_F(Save, WritesAFileWhoseFolderIsClosed) {
  ASSERT_EQ(chmod(path.c_str(), 0666), 0);
  ASSERT_EQ(chmod(folder.c_str(), 0555), 0);
  as_a_user([] {
    const Variable nowhere_for_a_backup("TMPDIR", ".");
    expect_to_save_over_a_mapping("x.npy");
    EXPECT_ERROR(save("new.npy", arange(3)), "Permission denied");
  });
  chmod(folder.c_str(), 0700);
}

TEST_F(Save, WritesAnotherUsersFileInASharedFolderOnlyIfItMay) {
  ASSERT_EQ(chmod(folder.c_str(), 01777), 0);
  ASSERT_EQ(chmod(path.c_str(), 0444), 0);
  as_a_user([] { EXPECT_ERROR(save("x.npy", arange(3)), "Permission denied"); });
  ASSERT_EQ(chmod(path.c_str(), 0666), 0);
  as_a_user([] { expect_to_save_over_a_mapping("x.npy"); });
  EXPECT_EQ(files_in_folder(), 1);
}

TEST_F(Save, WritesAFileThatIsMounted) {
  const std::string mounted = folder + "/mounted.npy";
  save(mounted, arange(1));
  with_own_mounts([&] {
    ASSERT_EQ(mount(path.c_str(), mounted.c_str(), nullptr, MS_BIND, nullptr), 0);
    expect_to_save_over_a_mapping(mounted);
    EXPECT_TRUE(counts_up(load(path), 3, 3));
  });
}

TEST_F(Save, KeepsTheOldFileOnAFullDisk) {
  with_own_mounts([&] {
    ASSERT_EQ(mount("none", folder.c_str(), "tmpfs", 0, "size=256k"), 0);
    save(path, arange(count));
    EXPECT_ERROR(save(path, arange(2 * count) * 2), "No space left");
    EXPECT_TRUE(counts_up(load(path), count));
    // A mount point is written in place.
    ASSERT_EQ(mount(path.c_str(), path.c_str(), nullptr, MS_BIND, nullptr), 0);
    EXPECT_ERROR(save(path, arange(2 * count) * 2), "No space left");
    EXPECT_TRUE(counts_up(load(path), count));
    EXPECT_EQ(files_in_folder(), 1);
  });
}

TEST_F(Save, PutsBackWhatItHasOverwrittenIfItCannotFinish) {
  const int file = memfd_create("sealed", MFD_ALLOW_SEALING);
  const std::string name = "/proc/self/fd/" + std::to_string(file);
  save(name, arange(count));
  ASSERT_EQ(fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK), 0);
  EXPECT_ERROR(save(name, arange(count / 2) * 2), "Operation not permitted");
  EXPECT_TRUE(counts_up(load(name), count));
  close(file);
}

TEST_F(Save, AddsToWhatTheProgramHasPrinted) {
  const std::string log = folder + "/log";
  const int errors = dup(STDERR_FILENO);
  const int file = open(log.c_str(), O_WRONLY | O_CREAT, 0600);
  ASSERT_EQ(dup2(file, STDERR_FILENO), STDERR_FILENO);
  std::fputs("before", stderr);
  EXPECT_NO_THROW(save("/dev/stderr", arange(3)));
  std::fputs("after", stderr);
  dup2(errors, STDERR_FILENO);
  close(errors);
  close(file);
  std::ifstream stream(log);
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(stream), {}),
              testing::AllOf(testing::StartsWith("before\x93NUMPY"), testing::EndsWith("after")));
}

}  // namespace
}  // namespace shunt::test
