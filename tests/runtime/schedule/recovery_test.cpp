// Values that lay only on a device, after that is lost.
#include "core/expressions/calls.hpp"
#include "runtime/device/lineage.hpp"
#include "runtime/evaluate/sharding.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

class Recovery : public testing::Test {
 protected:
  Expression evaluated(Expression x) {
    runtime.arrays().evaluate({&x.node, 1});
    return x;
  }
  static Expression owned(int64_t count, double value) {
    const HostCopy copy = HostCopy::allocate(static_cast<size_t>(count) * sizeof(double));
    std::fill_n(reinterpret_cast<double*>(copy.data), count, value);
    return expression::data(float64, {count}, Storage::on_host(copy));
  }
  void lose(size_t index = 0) {
    runtime.inventory().devices().at(1 + index)->note_failure({SHUNT_FAILED, "unplugged"}, nullptr);
  }
  void force(const std::string& devices) {
    Settings settings = runtime.settings();
    settings.force = devices;
    runtime.configure(settings);
  }
  Report::Device traffic() { return runtime.report().devices.at(0); }

  Variable two_devices{"MOCK_DEVICES", "all,all"};
  Runtime runtime{mock_settings("mock:0")};
};

TEST_F(Recovery, ComputesAChainAgainOnceForAllThatIsAlive) {
  const Expression first = evaluated(owned(2, 1) + number(1));
  Expression last = first;
  for (int step = 0; step < 3; ++step) last = evaluated(last * number(2));
  const bool was_saved = traffic().checkpoints > 0;  // on a very slow machine
  lose();
  EXPECT_THAT(read(runtime, last), ElementsAre(16, 16));
  EXPECT_THAT(read(runtime, first), ElementsAre(2, 2));
  EXPECT_TRUE(was_saved || calls_on(runtime, "cpu") == 4) << to_table(runtime.report());
}

TEST_F(Recovery, TakesFromAnotherDeviceWhatThatStillHas) {
  const Expression there = evaluated(owned(2, 1) + number(1));
  force("mock:1");
  const Expression here = evaluated(evaluated(there * number(3)) + number(1));
  lose(1);
  force("mock:0");
  EXPECT_THAT(read(runtime, here + there), ElementsAre(9, 9));
  EXPECT_LE(calls_on(runtime, "cpu"), 2);
}

TEST_F(Recovery, SavesALongLoopNowAndThenSoThatLittleIsComputedAgain) {
  // With fewer, only the time that they take could call for a checkpoint, and not their records' memory.
  constexpr int steps = 20'000;
  Expression x = owned(2, 0);
  for (int step = 0; step < steps; ++step) x = evaluated(x + number(1));
  EXPECT_THAT(traffic().checkpoints, testing::AllOf(testing::Gt(1), testing::Lt(steps / 5)));
  lose();
  EXPECT_THAT(read(runtime, x), ElementsAre(steps, steps));
  EXPECT_LT(calls_on(runtime, "cpu"), steps / 2);
}

TEST_F(Recovery, DoesNotKeepEveryBatchThatALoopHasRead) {
  constexpr int64_t batch = 1 << 21;
  constexpr int batches = 24;
  Expression total = number(0);
  size_t most_kept = 0;
  for (int i = 0; i < batches; ++i) {
    total = evaluated(total + sum_over(owned(batch, i), {0}));
    most_kept = std::max(most_kept, Lineage::totals().orphaned_bytes);
  }
  EXPECT_LE(most_kept, size_t{160} << 20);
  lose();
  EXPECT_THAT(read(runtime, total), ElementsAre(batch * batches * (batches - 1) / 2));
  EXPECT_EQ(Lineage::totals().orphaned_bytes, 0);
}

TEST_F(Recovery, KeepsWhatAReplayReadsFromBeingUpdatedInPlace) {
  for (const char* updated_on : {"cpu", "mock:0"}) {
    for (const bool starts_on_the_host : {true, false}) {
      force("mock:0");
      Expression x = starts_on_the_host ? owned(3, 1) : evaluated(owned(3, 0) + number(1));
      const Expression before = evaluated(x * number(2));
      force(updated_on);
      x = expression::update(x, number(5), {{}, 1});
      x = evaluated(std::move(x));
      x = expression::update(x, number(6), {{}, 2});
      x = evaluated(std::move(x));
      lose();
      EXPECT_THAT(read(runtime, x), ElementsAre(1, 5, 6));
      EXPECT_THAT(read(runtime, before), ElementsAre(2, 2, 2)) << updated_on << starts_on_the_host;
      runtime.reset_device("mock:0");
    }
  }
}

TEST_F(Recovery, NeverComputesEigenvectorsAgain) {
  static const std::vector<double> values{2, 1, 1, 2};
  std::vector<Expression> outputs =
      expression::lapack({&routine_named("syevd"), float64, "VU", 2, 2, 2},
                         {borrowed(values, {4}) * number(1)}, [](int64_t) { return ""; });
  const Expression squares = outputs[0] * outputs[0];
  outputs.clear();
  evaluated(squares);
  lose();
  EXPECT_THAT(read(runtime, squares), testing::Each(testing::DoubleNear(0.5, 1e-12)));
  EXPECT_EQ(calls_on(runtime, "mock:0", "syevd"), 1);
  EXPECT_EQ(calls_on(runtime, "cpu"), 0);
}

TEST_F(Recovery, AResetOfAWorkingDeviceComputesNothingAgain) {
  const Expression x = evaluated(owned(2, 1) + number(1));
  runtime.reset_device("mock");
  EXPECT_THAT(read(runtime, x + x), ElementsAre(4, 4));
  EXPECT_EQ(calls_on(runtime, "cpu"), 0);
}

TEST_F(Recovery, DoesNotReadBorrowedMemoryAgain) {
  // A result is saved if it is much smaller than what it borrows, and otherwise the input is.
  constexpr int64_t count = 150'000;
  std::vector<double> batch(count, 1);
  const Expression total = evaluated(sum_over(borrowed(batch, {count}), {0}));
  EXPECT_EQ(traffic().bytes_out, sizeof(double));
  const Expression doubled = evaluated(borrowed(batch, {count}) * number(2));
  const Expression tripled = borrowed(batch, {count}) * number(3);
  read(runtime, tripled);
  force("mock");
  const Expression shards = in_shards(runtime, borrowed(batch, {count}), 0, "");
  std::ranges::fill(batch, 0);
  lose();
  EXPECT_THAT(read(runtime, total), ElementsAre(count));
  EXPECT_THAT(read(runtime, doubled), testing::Each(2));
  EXPECT_THAT(read(runtime, tripled), testing::Each(3));
  EXPECT_THAT(read(runtime, shards), testing::Each(1));
}

TEST_F(Recovery, CopiesWhatALoopBorrowsOnceItsResultsHaveCostAsMuch) {
  constexpr int64_t side = 500;
  std::vector<double> batch(side * side, 1);
  const Expression x = borrowed(batch, {side, side});
  Expression total = evaluated(sum_over(x, {0}));
  EXPECT_TRUE(x.node->state().storage->is_borrowed());
  for (int step = 1; step < 40; ++step) total = evaluated(total + sum_over(x, {0}));
  EXPECT_FALSE(x.node->state().storage->is_borrowed());
  std::ranges::fill(batch, 0);
  lose();
  EXPECT_THAT(read(runtime, total), testing::Each(40 * side));
}

TEST(RecoveryFromBorrowedMemory, KeepsWhatWasReadWhereverTheDeviceFails) {
  constexpr int64_t count = 150'000;
  for (int command = 1;; ++command) {
    const Variable fail_at("MOCK_FAIL_AT", std::to_string(command));
    Runtime runtime(mock_settings("mock"));
    std::vector<double> values(count, 1);
    // The result is smaller than the inputs, so it is the one that is saved.
    const Expression twice = (borrowed(values, {count}) + borrowed(values, {count})) * number(1);
    ASSERT_EQ(std::ranges::count(read(runtime, twice), 2), count) << command;
    std::ranges::fill(values, 0);
    ASSERT_EQ(std::ranges::count(read(runtime, twice), 2), count) << command;
    if (runtime.report().failovers.empty()) break;
  }
}

TEST(RecoveryFromBorrowedMemory, IsRightEvenIfTheResultGoesThere) {
  constexpr int64_t count = 1'500'000;  // more than one slot
  for (const bool is_computed_further : {false, true}) {
    for (int command = 1;; ++command) {
      const Variable fail_at("MOCK_FAIL_AT", std::to_string(command));
      Runtime runtime(mock_settings("mock"));
      std::vector<double> values(count, 1);
      const Expression next = borrowed(values, {count}) + number(1);
      runtime.arrays().evaluate({&next.node, 1});
      runtime.arrays().read((is_computed_further ? next * number(3) : next).node, values.data());
      ASSERT_EQ(std::ranges::count(values, is_computed_further ? 6 : 2), count) << command;
      if (runtime.report().failovers.empty()) break;
    }
  }
}

TEST(Replays, AreDestroyedWithoutRecursion) {
  std::shared_ptr<Lineage> last;
  for (int i = 0; i < 200'000; ++i) {
    const auto replay = std::make_shared<Replay>();
    replay->inputs.emplace_back(0, std::move(last));
    last = std::make_shared<Lineage>(nullptr, 1, Lineage::State{.replay = replay});
  }
  const size_t unsaved = Lineage::totals().unsaved_bytes;
  last.reset();
  EXPECT_EQ(unsaved - Lineage::totals().unsaved_bytes, 200'000);
}

}  // namespace
}  // namespace shunt::test
