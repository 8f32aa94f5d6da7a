// Sharded values on devices that fail, fill up or are reset.
#include "runtime/evaluate/sharding.hpp"
#include "runtime/inventory/selection.hpp"
#include "tests/machines.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

class ShardedProducts : public testing::Test {
 protected:
  static constexpr int64_t side = 50;

  /// Both schedules in turn, with nothing in between on the host.
  Expression chain_on(Runtime& runtime) const {
    const auto sharded = [&](size_t axis) {
      return in_shards(runtime, borrowed(values, {side, side}), axis, "");
    };
    const Expression columns = expression::matmul(sharded(0), sharded(1));
    runtime.arrays().evaluate({&columns.node, 1});
    Expression rows = expression::matmul(columns + number(1), sharded(0));
    runtime.arrays().evaluate({&rows.node, 1});
    return rows;
  }

  std::vector<double> expected() const {
    Runtime alone(mock_settings("cpu"));
    const Expression x = borrowed(values, {side, side});
    return read(alone, expression::matmul(expression::matmul(x, x) + number(1), x));
  }

  std::vector<double> values = whole_numbers(side * side);
  Variable devices{"MOCK_DEVICES", "all,all,all"};
};

TEST_F(ShardedProducts, RunOnAllTheirDevicesAtOnce) {
  const Variable meeting("MOCK_MEETING", "3");
  Runtime runtime(mock_settings("mock"));
  EXPECT_TRUE(read(runtime, chain_on(runtime)) == expected());
  EXPECT_THAT(runtime.report().failovers, testing::IsEmpty());
}

TEST_F(ShardedProducts, AreThePlannersOwnChoiceAndUseAPeerLinkOnlyIfItIsFaster) {
  const Variable peers("MOCK_PEERS", "a wire");
  for (const double peer_bytes_per_second : {1e12, 1.0}) {
    Runtime runtime(mock_settings());
    runtime.inventory().platforms().at(1)->discover();
    for (Device* device : runtime.inventory().devices()) {
      DeviceProfile profile =
          profile_of(device->on_host() ? Speeds{1, 1, 1e12} : Speeds{1e3, 1e3, 1e12, 1e6});
      for (const char* other : {"mock:0", "mock:1", "mock:2"})
        profile.peers[other] = {0, peer_bytes_per_second};
      device->set_profile(std::make_shared<DeviceProfile>(profile));
    }
    EXPECT_TRUE(read(runtime, chain_on(runtime)) == expected());
    EXPECT_THAT(to_json(runtime.report()), testing::AllOf(testing::HasSubstr("all-gather + GEMM"),
                                                          testing::HasSubstr("GEMM + reduce-scatter")));
    EXPECT_EQ(runtime.report().devices.at(0).bytes_from_peers > 0, peer_bytes_per_second > 1);
  }
}

TEST_F(ShardedProducts, SurviveAFailureOfOneDeviceInAnyCommand) {
  const std::vector<double> right = expected();
  const Variable failing("MOCK_FAILING", "1");
  for (const bool has_peers : {false, true}) {
    std::optional<Variable> peers;
    if (has_peers) peers.emplace("MOCK_PEERS", "a wire");
    int command = 1;
    for (bool has_failed = true; has_failed; command += is_sanitized ? 7 : 1) {
      const Variable at("MOCK_FAIL_AT", std::to_string(command));
      Runtime runtime(mock_settings("mock"));
      ASSERT_TRUE(read(runtime, chain_on(runtime)) == right) << command << "\n" << to_table(runtime.report());
      const std::vector<Device*> all = runtime.inventory().devices();
      has_failed = all.at(2)->lost();
      EXPECT_FALSE(all.at(1)->lost() || all.at(3)->lost()) << command;
    }
    EXPECT_GT(command, 20);
  }
}

TEST_F(ShardedProducts, SurviveTheLossOrTheResetOfADeviceAfterwards) {
  for (const bool is_lost : {false, true}) {
    Runtime runtime(mock_settings("mock"));
    const Expression result = chain_on(runtime);
    if (is_lost) runtime.inventory().devices().at(2)->note_failure({SHUNT_FAILED, "unplugged"}, nullptr);
    runtime.reset_device("mock:1");
    EXPECT_TRUE(read(runtime, result * number(1)) == expected());
  }
}

TEST_F(ShardedProducts, AreEvictedShardByShard) {
  Runtime runtime(mock_settings("mock", "100K"));
  std::vector<Expression> results(20);
  std::ranges::generate(results, [&] { return chain_on(runtime); });
  for (const Expression& result : results) EXPECT_TRUE(read(runtime, result * number(1)) == expected());
  EXPECT_GT(runtime.inventory().devices().at(1)->residents().evictions(), 0);
  for (const Report::Device& device : runtime.report().devices) EXPECT_LE(device.peak_bytes, 100 << 10);
}

TEST_F(ShardedProducts, AreCutAnewThroughTheHostIfNoDeviceCouldHoldThemWhole) {
  const Variable peers("MOCK_PEERS", "a wire");
  Runtime runtime(mock_settings("mock", "1M"));
  const std::vector<double> many = whole_numbers(int64_t{360} * 360);
  const Expression rows = in_shards(runtime, borrowed(many, {360, 360}), 0, "");
  const Expression columns = in_shards(runtime, rows, 1, "");
  EXPECT_NE(columns.node->state().storage->shards(), nullptr);
  EXPECT_THAT(runtime.report().failovers, testing::IsEmpty());
  EXPECT_TRUE(read(runtime, columns) == many);
}

TEST_F(ShardedProducts, StreamThroughEveryDeviceIfTheirShardsDoNotFitTogether) {
  const std::vector<double> many = whole_numbers(int64_t{600} * 600);
  const Expression whole = borrowed(many, {600, 600});
  Runtime runtime(mock_settings("mock", "2M"));
  const Expression rows = in_shards(runtime, whole, 0, "");
  ASSERT_NE(rows.node->state().storage->shards(), nullptr);
  const std::vector<double> product =
      read(runtime, expression::matmul(rows, in_shards(runtime, whole, 1, "")));

  Runtime alone(mock_settings("cpu"));
  EXPECT_TRUE(product == read(alone, expression::matmul(whole, whole)));
  const Report report = runtime.report();
  EXPECT_THAT(report.failovers, testing::IsEmpty());
  for (const char* device : {"mock:0", "mock:1", "mock:2"}) {
    const auto is_its_product = [&](const Report::Operation& row) {
      return row.name == "gemm" && row.device == device;
    };
    EXPECT_TRUE(std::ranges::any_of(report.operations, is_its_product)) << to_table(report);
  }
  for (const Report::Device& device : report.devices) EXPECT_LE(device.peak_bytes, 2 << 20);
}

TEST(LocalRanks, ShareOutTheDevicesUnlessOneIsNamed) {
  const Variable devices("MOCK_DEVICES", "all,all");
  const Variable keeps_its_cores("OMP_NUM_THREADS", "2");
  const auto used_by = [](const char* rank, const char* force = "") {
    Settings settings = mock_settings(force);
    settings.local_rank = rank;
    Runtime runtime(settings);
    runtime.inventory().platforms().at(1)->discover();
    std::string ids;
    for (const Device* device : runtime.inventory().devices())
      ids += why_unused(runtime.inventory(), *runtime.options(), *device).empty() ? device->id() + " " : "";
    return ids;
  };
  EXPECT_EQ(used_by("0/1"), "cpu mock:0 mock:1 ");
  EXPECT_EQ(used_by("1/2"), "cpu mock:1 ");
  EXPECT_EQ(used_by("1/4"), "cpu mock:0 ");
  EXPECT_EQ(used_by("2/4", "mock"), "cpu mock:1 ");
  EXPECT_THAT(used_by("1/2", "mock:0"), testing::HasSubstr("mock:0"));
}

}  // namespace
}  // namespace shunt::test
