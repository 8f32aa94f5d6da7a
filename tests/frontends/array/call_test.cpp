// Operations that a plugin brings, from its table to the report.
#include <shunt/shunt.hpp>

#include "plugins/loader.hpp"
#include "tests/machines.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

constexpr shunt_host host{sizeof(shunt_host), SHUNT_ABI_MAJOR};

std::string toy_folder() { return programs_folder() / "toy"; }

Settings toy_settings(const std::string& force = "") {
  return {.devices = "cpu,toy",
          .force = force,
          .plugin_path = toy_folder(),
          .cache_dir = scratch_folder(),
          .log = "off"};
}

TEST(OperationTable, IsRefusedWithTheReason) {
  const shunt_plugin toy = load_plugins({toy_folder()}, host).plugins.at(0).table();
  shunt_plugin table;
  shunt_operation first;
  std::array<const shunt_operation*, 2> list{};
  const auto after = [&](const auto& change) {
    first = *toy.operations[0];
    list = {&first, toy.operations[1]};
    table = toy;
    table.operations = list.data();
    change();
    return error_of([&] { return Plugin(&table); });
  };
  const shunt_attribute twins[]{{"a"}, {"a"}, {"b"}};
  const shunt_attribute nameless[]{{"a"}, {nullptr}, {"b"}};
  EXPECT_THAT(after([&] { first.size += 64; }), "nothing was thrown");
  EXPECT_THAT(after([&] { first.name = "nineteen_characters"; }), "nothing was thrown");
  EXPECT_THAT(after([&] { table.operation_count = -1; }), HasSubstr("its operation_count is -1"));
  EXPECT_THAT(after([&] { table.operations = nullptr; }), HasSubstr("list of operations is null"));
  EXPECT_THAT(after([&] { list[1] = nullptr; }), HasSubstr("its operation 1 is null"));
  EXPECT_THAT(after([&] { first.size = 16; }), HasSubstr("its operation 0 has 16 bytes"));
  for (const char* name : {"", "Fir", "a b", "twenty_of_characters", static_cast<const char*>(nullptr)})
    EXPECT_THAT(after([&] { first.name = name; }), HasSubstr("must be 1 to 19 lower-case"));
  EXPECT_THAT(after([&] { first.name = "gemm"; }), HasSubstr("gemm: that is the name of one of shunt's own"));
  EXPECT_THAT(after([&] { first.name = "faulty"; }), HasSubstr("two operations named faulty"));
  EXPECT_THAT(after([&] { first.input_count = 0; }), HasSubstr("affine: its input_count is 0"));
  EXPECT_THAT(after([&] { first.output_count = 99; }), HasSubstr("its output_count is 99"));
  EXPECT_THAT(after([&] { first.attribute_count = -2; }), HasSubstr("its attribute_count is -2"));
  EXPECT_THAT(after([&] { first.run_on_host = nullptr; }), HasSubstr("run_on_host is null"));
  EXPECT_THAT(after([&] { first.attributes = nullptr; }), HasSubstr("attributes is null"));
  EXPECT_THAT(after([&] { first.attributes = twins; }), HasSubstr("two attributes named a"));
  EXPECT_THAT(after([&] { first.attributes = nameless; }), HasSubstr("the name of attribute 1"));
}

TEST(OperationTable, MayNotRepeatANameOfAnEarlierPlugin) {
  load_plugins({toy_folder()}, host);  // so that it has its usual name
  const std::string copy = scratch_folder();
  std::filesystem::copy(toy_folder(), copy);
  const Variable name("TOY_NAME", "rival");
  EXPECT_THAT(
      load_plugins({toy_folder(), copy}, host).rejected,
      ElementsAre(testing::FieldsAre("rival", "its operation affine: the plugin toy has one of that name")));
}

class Call : public testing::Test {
 protected:
  static void SetUpTestSuite() { configure(toy_settings()); }

  Array x = asarray({1.0, 2.0, 3.0, 4.0, 5.0, 6.0}, {2, 3});
  Array y = asarray(std::vector<uint8_t>{200, 100});
};

TEST_F(Call, IsLazyAndGivesEveryOutputOnTheCpuAndOnTheDevice) {
  EXPECT_THAT(plugin_operations(), ElementsAre("affine", "faulty"));
  for (const std::string device : {"cpu", "toy:0"}) {
    const Placement placement(device);
    const uint64_t before = calls_on(Runtime::instance(), device, "affine");
    const std::vector<Array> both = call_for_all("affine", {matrix_transpose(x), y[Slice{.step = -1}] + 1},
                                                 {{"offset", 10}, {"scale", 0.5}});
    EXPECT_EQ(both[0].shape(), Shape(3, 2));
    EXPECT_THAT(explain(both[0]).text, HasSubstr("affine float64 (3, 2) (2,)"));
    EXPECT_EQ(calls_on(Runtime::instance(), device, "affine"), before);
    EXPECT_THAT((both[0] * 2).to_vector<double>(), ElementsAre(21, 24, 22, 25, 23, 26));
    EXPECT_EQ(both[1].item<int64_t>(), 302);
    EXPECT_EQ(calls_on(Runtime::instance(), device, "affine"), before + 1);
  }
}

TEST_F(Call, TellsApartInputsThatDifferOnlyInHowTheirAxesAreShared) {
  const Placement placement("toy");
  const auto total = [](const Shape& first, const Shape& second) {
    return call_for_all("affine", {ones(first, float64), ones(second, uint8)}, {{"scale", 1}})[1]
        .item<int64_t>();
  };
  EXPECT_EQ(total({}, {}), 1);
  EXPECT_EQ(total({}, {2, 2}), 4);
  EXPECT_EQ(total({2}, {}), 1);
  EXPECT_EQ(total({2, 1, 2, 1, 2, 1, 2, 1}, {1, 3, 1, 3, 1, 3, 1, 3}), 81);
}

TEST_F(Call, KeepsFromTheDeviceTheAttributesThatItDoesNotSupport) {
  const Placement placement("toy");
  eval(x, y);
  for (const double scale : {1, 1, -1, 1}) {
    const uint64_t before = calls_on(Runtime::instance(), "toy:0");
    EXPECT_EQ(call_for_all("affine", {x, y}, {{"scale", scale}})[0].to_vector<double>()[5], 6 * scale);
    EXPECT_EQ(calls_on(Runtime::instance(), "toy:0") - before, scale > 0 ? 1 : 0);
  }
  EXPECT_TRUE(report().failovers.empty());
}

TEST_F(Call, NamesTheUsersMistake) {
  const auto affine = [&](const std::vector<Attribute>& attributes) {
    return call_for_all("affine", {x, y}, attributes);
  };
  EXPECT_ERROR(call("fir", {x}), R"(no plugin has an operation "fir". They have affine, faulty)");
  EXPECT_ERROR(call("gemm", {x, x}), "no plugin has an operation");
  EXPECT_ERROR(call("affine", {x, y}, {{"scale", 1}}), "affine: gives 2 arrays. Use call_for_all");
  EXPECT_ERROR(affine({}), "affine: needs the attribute scale");
  EXPECT_ERROR(affine({{"scal", 1}}), R"(there is no attribute "scal". It has scale, offset, cost)");
  EXPECT_ERROR(affine({{"scale", 1}, {"scale", 2}}), "scale is given twice");
  EXPECT_ERROR(affine({{"scale", 1}, {"offset", 0.5}}),
               "affine: the attribute offset: 0.5 does not fit in int64");
  EXPECT_ERROR(call("faulty", {x, y}), "faulty: takes 1 array, but got 2");
  EXPECT_ERROR(call("faulty", {zeros({2, 0})}), "takes no empty array, but input 0 has the shape (2, 0)");
  EXPECT_ERROR(call("faulty", {Array()}), "holds nothing");
  EXPECT_ERROR(call_for_all("affine", {x, x}, {{"scale", 1}}), "affine: needs float64 and uint8");
}

TEST_F(Call, NamesThePluginsMistake) {
  const auto faulty = [&](int fault) { return call("faulty", {x}, {{"fault", fault}}); };
  EXPECT_ERROR(faulty(1), "faulty: the shape rule of the plugin toy is wrong about output 0: the dtype 99");
  EXPECT_ERROR(faulty(2), "the rank is 9");
  EXPECT_ERROR(faulty(3), "(-3,) has a negative extent");
  EXPECT_ERROR(faulty(4), "(4, 0) is empty");
  EXPECT_ERROR(faulty(5), "has too many elements");
  EXPECT_ERROR(faulty(6), "the dtype -1");
  EXPECT_ERROR(eval(faulty(0)), "faulty: it never works");
  EXPECT_EQ(sum(x).item<double>(), 21);
}

/// Runs affine, which claims these flops.
void run_affine(Runtime& runtime, double flops) {
  const std::vector<double> values{1, 2};
  const std::array inputs{borrowed(values, {2}), expression::constant(uint8, {}, {})};
  const PluginOperation& affine = runtime.inventory().operations().front();
  EXPECT_THAT(read(runtime, affine.apply(inputs, {{.real = 3}, {.integer = 1}, {.real = flops / 2}})[0]),
              ElementsAre(4, 7));
}

void invent_profile(Device& device, DeviceProfile profile, std::optional<double> flops_per_second = {}) {
  if (flops_per_second) profile.rates[{"affine", float64}].observe(*flops_per_second, 1);
  device.set_profile(std::make_shared<DeviceProfile>(std::move(profile)));
}

TEST(CustomOperation, GoesWhereItsOwnRatesSayItIsSoonestDone) {
  for (const auto& [rate_of_toy, fastest] : {std::pair(1e15, "toy:0"), {1e5, "cpu"}}) {
    Runtime runtime(toy_settings());
    runtime.inventory().platforms().at(1)->discover();
    invent_profile(runtime.inventory().cpu(), profile_of({1e9, 1e9, 1e12}), 1e7);
    invent_profile(*runtime.inventory().devices().at(1), profile_of({1e15, 1e15, 1e15, 1e12}), rate_of_toy);
    run_affine(runtime, 1e9);
    EXPECT_EQ(calls_on(runtime, fastest, "affine"), 1);
  }
}

TEST(CustomOperation, IsTimedOnACpuWhoseProfileIsOlderThanThePlugin) {
  Settings settings = toy_settings();
  settings.devices = "cpu";
  for (const char* reproducible : {"", "1"}) {
    settings.reproducible = reproducible;
    {
      Runtime earlier({.devices = "cpu", .cache_dir = settings.cache_dir});
      Platform& cpu = *earlier.inventory().platforms().front();
      invent_profile(earlier.inventory().cpu(), profile_of({777, 1e9, 1e12}));
      ASSERT_TRUE(cpu.save());
    }
    Runtime runtime(settings);
    run_affine(runtime, 1e10);

    Runtime later(settings);
    later.inventory().platforms();
    const std::shared_ptr<const DeviceProfile> stored = later.inventory().cpu().profile();
    EXPECT_GT(stored->rates.at({"affine", float64}).points().size(), 2);
    EXPECT_EQ(stored->curve_for("gemm", float64)->points().at(0).work, 777);
    EXPECT_FALSE(stored->rates.contains({"faulty", int8}));
  }
}

TEST(CustomOperation, RunsOnTheCpuWhereItsPluginHasNoDriver) {
  const Variable no_driver("TOY_NO_DRIVER", "1");
  Runtime runtime(toy_settings());
  run_affine(runtime, 1e7);
  EXPECT_THAT(runtime.inventory().rejected(), Contains(Field(&Rejection::reason, "the toy has no driver")));
  EXPECT_EQ(calls_on(runtime, "cpu", "affine"), 1);
}

TEST(CustomOperation, IsNotOfferedToTheDevicesOfOtherPlugins) {
  const Variable claims("MOCK_DEVICES", "affine");
  Settings settings = mock_settings("mock");
  settings.plugin_path += ":" + toy_folder();
  Runtime runtime(settings);
  run_affine(runtime, 4);
  EXPECT_THAT(runtime.report().operations, Each(Field(&Report::Operation::device, "cpu")));
  EXPECT_TRUE(runtime.report().failovers.empty());
}

}  // namespace
}  // namespace shunt::test
