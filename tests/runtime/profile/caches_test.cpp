#include <fstream>

#include "runtime/os/files.hpp"
#include "runtime/profile/kernel_cache.hpp"
#include "runtime/profile/profile_json.hpp"
#include "tests/fixtures.hpp"
#include "tests/machines.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

using namespace std::string_literals;

constexpr shunt_cache_key key{sizeof key, "source", "options", "target", "compiler"};

TEST(Configuring, WorksAgainAfterADeviceWasNotFoundInNewPlaces) {
  Runtime runtime({.cache_dir = scratch_folder()});
  const Settings refused = mock_settings("abacus");
  EXPECT_ERROR(runtime.configure(refused), "abacus");
  EXPECT_EQ(runtime.settings().force, "");
  EXPECT_EQ(runtime.settings().cache_dir, refused.cache_dir);
  EXPECT_NO_THROW(runtime.configure(runtime.settings()));
}

TEST(KernelCache, FindsAnEntryOnlyUnderItsWholeKey) {
  const KernelCache cache(scratch_folder() + "/not/yet/there");
  cache.store(key, "bin\0ary"s);
  EXPECT_EQ(cache.load(key), "bin\0ary"s);
  for (const auto member : {&shunt_cache_key::source, &shunt_cache_key::options, &shunt_cache_key::target,
                            &shunt_cache_key::compiler}) {
    shunt_cache_key other = key;
    other.*member = "other";
    EXPECT_EQ(cache.load(other), std::nullopt);
  }
}

TEST(KernelCache, MissesAnEntryThatIsCutShortOrHasAnyByteChanged) {
  const std::string folder = scratch_folder();
  const KernelCache cache(folder);
  cache.store(key, "binary");
  const std::string path = std::filesystem::directory_iterator(folder + "/kernels")->path();
  const std::string whole = read_file(path).value_or("");
  ASSERT_FALSE(whole.empty());
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, at)}) {
      std::ofstream(path, std::ios::binary) << damaged;
      EXPECT_EQ(cache.load(key), std::nullopt);
    }
  }
  cache.store(key, "binary");
  EXPECT_EQ(cache.load(key), "binary");
}

TEST(KernelCache, IsOnlyAMissWhereItCannotBeWritten) {
  for (const char* folder : {"", "/dev/null/cache"}) {
    KernelCache(folder).store(key, "binary");
    EXPECT_EQ(KernelCache(folder).load(key), std::nullopt);
  }
}

TEST(KernelCache, KeepsUnderItsLimitWhatWasUsedLast) {
  const std::string folder = scratch_folder();
  const KernelCache cache(folder, 100'000);
  const std::string binary(9000, 'x');
  cache.store(key, binary);
  for (int i = 0; i < 40; ++i) {
    // The clock of a file system is coarse.
    for (const auto& file : std::filesystem::directory_iterator(folder + "/kernels"))
      std::filesystem::last_write_time(file, file.last_write_time() - std::chrono::minutes(1));
    EXPECT_EQ(cache.load(key), binary);
    const std::string source = std::to_string(i);
    const shunt_cache_key other{sizeof key, source.c_str(), "", "", ""};
    cache.store(other, binary);
    EXPECT_EQ(cache.load(other), binary);
    EXPECT_LE(cache.contents().bytes, 100'000);
  }
  EXPECT_GE(cache.contents().kernels, 7);
  EXPECT_EQ(cache.load({sizeof key, "0", "", "", ""}), std::nullopt);
}

TEST(KernelCache, IsPrivateAndIsNotTrustedIfOthersCanWriteAnyPart) {
  namespace fs = std::filesystem;
  const fs::path folder = scratch_folder() + "/cache";
  const KernelCache cache(folder);
  cache.store(key, "binary");
  for (const fs::path& part :
       {folder, folder / "kernels", fs::directory_iterator(folder / "kernels")->path()}) {
    EXPECT_EQ(fs::status(part).permissions() & ~fs::perms::owner_all, fs::perms::none) << part;
    fs::permissions(part, fs::perms::others_write, fs::perm_options::add);
    EXPECT_EQ(cache.load(key), std::nullopt) << part;
    fs::permissions(part, fs::perms::others_write, fs::perm_options::remove);
    EXPECT_EQ(cache.load(key), "binary");
  }
}

std::string stored_profile() {
  const DeviceFacts facts{"Card", "1.2", "9.0", "0000:01:00", 1000, 8, SHUNT_DEVICE_FLOAT64};
  return write_profile(
      "print", {{"gpu:0", facts, std::make_shared<DeviceProfile>(profile_of({4e12, 1e12, 2e12, 5e10, 0.25}))},
                {"gpu:1", facts}});
}

TEST(StoredProfile, ComesBackWhole) {
  const std::vector<DeviceRecord> devices = read_profile(stored_profile(), "print");
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(devices[0].facts.name, "Card");
  EXPECT_EQ(devices[0].profile->start, 0.25);
  EXPECT_EQ(devices[0].profile->curve_for("gemm", float64)->predict(8e12), 2);
  EXPECT_EQ(devices[1].profile, nullptr);
  EXPECT_EQ(write_profile("print", devices), stored_profile());
}

TEST(StoredProfile, IsPassedOverIfItCannotBeRight) {
  const auto with = [](const std::string& old_text, const std::string& new_text) {
    std::string text = stored_profile();
    return text.replace(text.find(old_text), old_text.size(), new_text);
  };
  for (const std::string& text :
       {""s, "[]"s, stored_profile().substr(0, 300), with("\"version\": 1", "\"version\": 2"),
        with("\"print\"", "\"other\""), with("\"seconds\": 1.0", "\"seconds\": 0"), with("0.25", "-1"),
        with("0.25", "1e999"), with("0.25", "\"soon\"")}) {
    EXPECT_THAT(read_profile(text, "print"), testing::IsEmpty()) << text;
  }
}

}  // namespace
}  // namespace shunt::test
