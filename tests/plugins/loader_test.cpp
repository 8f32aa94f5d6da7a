#include "plugins/loader.hpp"

#include <fstream>

#include "plugins/open_device.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr shunt_host host{sizeof(shunt_host), SHUNT_ABI_MAJOR};

shunt_plugin mock_table() { return load_plugins({programs_folder() / "mock"}, host).plugins.at(0).table(); }

TEST(Loader, RejectsWhatIsNoPluginWithTheReasonAndGoesOn) {
  const std::string folder = scratch_folder();
  std::ofstream(folder + "/libshunt_text.so") << std::string(200, 'x');
  std::ofstream(folder + "/README") << "passed over";
  const LoadedPlugins loaded = load_plugins(
      {folder, folder + "/absent", programs_folder() / "broken", programs_folder() / "mock"}, host);
  EXPECT_THAT(loaded.rejected,
              UnorderedElementsAre(FieldsAre("text", testing::EndsWith("invalid ELF header")),
                                   FieldsAre(folder + "/absent", HasSubstr("No such file")),
                                   FieldsAre("not_a_plugin", HasSubstr("has no shunt_plugin_entry"))));
  ASSERT_EQ(loaded.plugins.size(), 1);
  EXPECT_EQ(loaded.plugins[0].name(), "mock");
}

TEST(Loader, LoadsAFileOnceAndRejectsASecondPluginOfOneName) {
  const std::string mock = programs_folder() / "mock";
  const std::string copy = scratch_folder();
  std::filesystem::copy(mock + "/libshunt_mock.so", copy + "/other.so");
  const LoadedPlugins loaded = load_plugins({mock, mock, copy}, host);
  EXPECT_EQ(loaded.plugins.size(), 1);
  EXPECT_THAT(loaded.rejected, ElementsAre(FieldsAre(copy + "/other.so", "the name mock is already taken")));
}

TEST(PluginTable, MayEndBeforeTheOptionalMembers) {
  shunt_plugin table = mock_table();
  table.size = SHUNT_PLUGIN_MINIMUM_SIZE;
  const Plugin plugin(&table);
  EXPECT_EQ(plugin.table().prepare, nullptr);
  const OpenDevice device(plugin, 0);
  EXPECT_EQ(device.prepare({}, false), SHUNT_READY);
  EXPECT_NE(device.allocate_pinned(64), nullptr);
}

TEST(PluginTable, MayBeLongerThanThisVersionKnows) {
  struct {
    shunt_plugin known = mock_table();
    std::array<void*, 9> later{};
  } table;
  table.known.size = sizeof table;
  EXPECT_EQ(Plugin(&table.known).enumerate().size(), 1);
}

TEST(PluginTable, IsRefusedWithTheReason) {
  const auto changed = [](auto change) {
    shunt_plugin table = mock_table();
    change(table);
    return Plugin(&table);
  };
  EXPECT_ERROR(Plugin(nullptr), "returned no table");
  EXPECT_ERROR(changed([](shunt_plugin& t) { t.abi_major = 2; }),
               "built for ABI 2, and this shunt has ABI 1");
  EXPECT_ERROR(changed([](shunt_plugin& t) { t.size = 24; }), "its table has 24 bytes");
  EXPECT_ERROR(changed([](shunt_plugin& t) { t.launch = nullptr; }),
               "a required member of its table is null");
  EXPECT_ERROR(changed([](shunt_plugin& t) { t.name = "../up"; }), "its name is not");
}

TEST(PluginTable, CarriesAFailuresMessageAcrossTheBoundary) {
  const shunt_plugin table = mock_table();
  const Variable no_driver("MOCK_NO_DRIVER", "1");
  EXPECT_ERROR(Plugin(&table).enumerate(), "the mock has no driver");
}

}  // namespace
}  // namespace shunt::test
