// Work that is larger than the device may use. The numbers are whole, so any order of adding gives the same.
#include <thread>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

class UnderALimit : public OnEveryDevice {
 protected:
  static constexpr uint64_t limit = 1 << 20;

  void SetUp() override {
    OnEveryDevice::SetUp();
    set_limit(std::to_string(limit));
  }
  void TearDown() override {
    for (const PoolStats& pool : stats()) {
      if (pool.device != "cpu") {
        EXPECT_LE(pool.peak_bytes, limit) << pool.device;
      }
    }
    OnEveryDevice::TearDown();
  }

  static void set_limit(const std::string& text) {
    Settings limited = settings();
    limited.memory_limit = text;
    configure(limited);
  }

  static Array matrix(int64_t rows, int64_t columns, unsigned seed = 1) {
    const std::vector<int> whole = random_values<int>(static_cast<size_t>(rows * columns), -9, 9, seed);
    return asarray(std::vector<double>(whole.begin(), whole.end()), {rows, columns});
  }

  template <class Formula>
  void expect_as_on_the_cpu(const Formula& formula) {
    const auto values = [&] { return astype(formula(), float64).template to_vector<double>(); };
    const std::vector<double> found = values();
    const uint64_t before = kernels_run("cpu");
    const Placement on_the_cpu("cpu");
    EXPECT_TRUE(found == values());
    expect_on_cpu(kernels_run("cpu") - before);
  }
};
RUN_ON_EVERY_DEVICE(UnderALimit);

TEST_P(UnderALimit, ElementwiseWorkStreamsWithAnyViews) {
  const Array x = matrix(701, 523);
  const Array wide = matrix(3, 200'001);
  const Slice inside{1, -1};
  expect_as_on_the_cpu([&] { return x[{inside, Slice{2}}] - x[{Slice{0, -2}, inside}] + x[{0, inside}]; });
  expect_as_on_the_cpu([&] { return matrix_transpose(x) * flip(reshape(x, {523, 701})); });
  expect_as_on_the_cpu([&] { return wide[{Slice{}, Slice{.step = 2}}] + wide[{0, Slice{.step = -2}}]; });
}

TEST_P(UnderALimit, ReductionsStreamAlongEitherAxis) {
  const Array x = matrix(701, 523);
  expect_as_on_the_cpu([&] { return sum(x, 0); });
  expect_as_on_the_cpu([&] { return argmax(x, 1); });
  expect_as_on_the_cpu([&] { return sum(x * x); });
}

TEST_P(UnderALimit, ProductsStreamInAllThreeDirections) {
  const Array a = matrix(391, 530);
  const Array b = matrix(401, 530, 2);
  expect_as_on_the_cpu([&] { return matmul(a, matrix_transpose(b)); });
  expect_as_on_the_cpu([&] { return matmul(matrix_transpose(a), b[Slice{5, -5}]); });
}

TEST_P(UnderALimit, AMapStreamsItsRowsAndItsMistakes) {
  std::vector<int64_t> indices = random_values<int64_t>(200'003, 0, 3);
  const Array table = asarray({5.0, 6.0, 7.0});
  const auto look_up = [&] { return map([&](auto i) { return LocalArray(2, table[i]); }, asarray(indices)); };
  expect_as_on_the_cpu(look_up);
  indices[7] = 3;
  EXPECT_ERROR(eval(look_up()), "3 is out of range");
}

TEST_P(UnderALimit, IdleArraysMakeRoomWhileOtherThreadsReadThem) {
  std::vector<Array> arrays;
  for (int i = 0; i < 12; ++i) eval(arrays.emplace_back(arange(20'000) + i));
  std::vector<std::jthread> readers(2);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&] {
      for (int i = 0; i < 60; ++i) EXPECT_EQ(max(arrays[i * 5 % 12]).item<int64_t>(), 19'999 + (i * 5 % 12));
    });
  }
  readers.clear();
  for (const PoolStats& pool : stats()) {
    if (pool.device == GetParam() && pool.device != "cpu") {
      EXPECT_GE(pool.evictions, 6);
    }
  }
}

TEST_P(UnderALimit, ThreadsWhoseWorkFitsOnlyAloneTakeTurns) {
  const Array x = matrix(230, 230);
  const size_t failovers = report().failovers.size();
  const double right = sum(x).item<double>() + (20 * 230 * 230);
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 10; ++round) {
        Array y = x;
        for (int step = 0; step < 20; ++step) eval(y = y + 1);
        EXPECT_EQ(sum(y).item<double>(), right);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(report().failovers.size(), failovers);
}

TEST_P(UnderALimit, AMappedFileStreamsAndIsNeverWritten) {
  const std::string path = scratch_folder() + "/x.npy";
  const Array x = matrix(701, 523);
  save(path, x);
  expect_as_on_the_cpu([&] { return sum(load_mapped(path), 0); });
  const Placement on_the_cpu("cpu");
  Array changed = load_mapped(path);
  changed = update(changed, {0, 0}, 99);
  EXPECT_EQ(max(changed).item<double>(), 99);
  EXPECT_EQ(load_mapped(path).to_vector<double>(), x.to_vector<double>());
  allow_the_cpu();
}

TEST(Placements, MayLastUntilExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_within_one = [] {
    const Placement on("cpu");
    std::exit(3);
  };
  EXPECT_EXIT(exit_within_one(), testing::ExitedWithCode(3), "");
}

TEST(Placements, NestAndBindOnlyTheirOwnThread) {
  const std::string last = device_ids().back();
  const auto ran_on = [](const std::string& device) {
    const uint64_t before = kernels_run(device);
    eval(asarray({1.0}) + 1);
    return kernels_run(device) > before;
  };
  const Placement outer(last);
  {
    const Placement inner("cpu");
    EXPECT_TRUE(ran_on("cpu"));
  }
  EXPECT_TRUE(ran_on(last));
  std::thread([&] { EXPECT_TRUE(ran_on("cpu")); }).join();
  EXPECT_ERROR(Placement("abacus"), "Placement=\"abacus\": ");
  EXPECT_TRUE(ran_on(last));
}

}  // namespace
}  // namespace shunt::test
