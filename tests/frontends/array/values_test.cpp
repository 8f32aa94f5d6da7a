// When values are computed, kept and copied.
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <fstream>
#include <thread>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

class Values : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Values);

TEST_P(Values, NothingRunsBeforeAReadAndASmallResultRunsOnce) {
  const Array x = asarray({1.0, 2.0}) * 3.0;
  EXPECT_EQ(kernels_here(), 0);
  for (int i = 0; i < 2; ++i) EXPECT_THAT(x.to_vector<double>(), testing::ElementsAre(3, 6));
  EXPECT_EQ(kernels_here(), 1);
}

TEST_P(Values, EvalComputesSeveralArraysOnce) {
  const Array x = asarray({1.0, 2.0}) * 3.0;
  const Array total = sum(x);
  eval(x, total, x);
  EXPECT_EQ(kernels_here(), 2);
  EXPECT_EQ(total.item<double>(), 9);
  EXPECT_THAT(x.to_vector<double>(), testing::ElementsAre(3, 6));
  EXPECT_EQ(kernels_here(), 2);
}

TEST_P(Values, AsarrayCopiesAndEachBorrowIsANewValue) {
  std::vector<double> data{1, 2};
  const Array copied = asarray(data);
  EXPECT_EQ(sum(borrow(data)).item<double>(), 3);
  data[0] = 10;
  EXPECT_EQ(sum(borrow(data)).item<double>(), 12);
  EXPECT_EQ(sum(copied).item<double>(), 3);
}

TEST_P(Values, CopyToMayOverwriteWhatItsExpressionBorrows) {
  constexpr size_t side = 1201;
  const auto before = random_values<double>(side * side, 0, 1);
  std::vector<double> data = before;
  const Array transposed = matrix_transpose(borrow(std::span(data), {side, side}));
  transposed.copy_to(std::span(data));
  const auto expected = [&](size_t i) { return before[(i % side * side) + (i / side)]; };
  EXPECT_TRUE(has_elements<double>(borrow(data), expected));
  EXPECT_TRUE(has_elements<double>(transposed, expected));
}

TEST_P(Values, AnUpdateNeverChangesWhatIsStillHeld) {
  constexpr int64_t count = 200'000;
  const std::vector<double> data(count, 1);
  Array x = borrow(data);
  std::vector<Array> held;
  for (int64_t step = 0; step < 6; ++step) {
    if (step == 2) held.push_back(x);
    if (step == 4) held.push_back(x[Slice{0, 8}] * 2);
    x = update(x, Slice{step + 1, step + 3}, x[Slice{step, step + 2}] + 1);
    if (step % 2 == 1) eval(x);
  }
  EXPECT_THAT((x[Slice{0, 9}].to_vector<double>()), testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 7, 1));
  EXPECT_THAT((held[0][Slice{0, 5}].to_vector<double>()), testing::ElementsAre(1, 2, 3, 3, 1));
  EXPECT_THAT(held[1].to_vector<double>(), testing::ElementsAre(2, 4, 6, 8, 10, 10, 2, 2));
  EXPECT_EQ(std::ranges::count(data, 1), count);
}

TEST_P(Values, ManyThreadsMayReadOneUpdate) {
  Array x = asarray(std::vector<double>(100'000, 1));
  for (int round = 1; round <= 50; ++round) {
    x = update(x, round, x[round - 1] + 1);
    std::vector<std::jthread> readers(4);
    for (std::jthread& reader : readers)
      reader = std::jthread([&] { EXPECT_EQ(x[round].item<double>(), round + 1); });
  }
}

TEST_P(Values, CopyToWritesNothingOutsideItsDestination) {
  constexpr size_t count = 1'000'003;
  std::vector<float> memory(count + 2, -1);
  (full({count}, 2.0F) * 3).copy_to(std::span(memory).subspan(1, count));
  EXPECT_EQ(std::ranges::count(memory, 6), count);
  EXPECT_EQ(memory.front() + memory.back(), -2);
}

TEST_P(Values, ALoopThatReadsEachStepDoesNotRedoItsPast) {
  const std::vector<double> zeros(300'000);
  Array x = borrow(zeros);
  for (int step = 1; step <= 20; ++step) {
    x += 1.0;
    EXPECT_EQ(x.to_vector<double>().back(), step);
  }
  EXPECT_LE(kernels_here(), 21);
}

TEST_P(Values, ALoopThatReadsOnlyALossDoesNotRedoItsPast) {
  Array x = asarray({1.0, 2.0});
  for (int step = 1; step <= 50; ++step) {
    x = cumulative_sum(x * 0.5)[Slice{.step = -1}] * 0 + x + 1;
    EXPECT_EQ(max(x).item<double>(), 2 + step);
  }
  EXPECT_LE(kernels_here(), 50 * 5);
}

TEST_P(Values, AViewOfAResultKeepsThatResult) {
  const Array reversed = flip(cumulative_sum(asarray({1.0, 2.0, 3.0})));
  for (int i = 0; i < 10; ++i) EXPECT_EQ(reversed[1].item<double>(), 3);
  EXPECT_EQ(kernels_here(), 11);
}

TEST_P(Values, ALoopThatCarriesSeveralArraysAndNeverReadsIsLinear) {
  Array position = asarray({1, 2});
  Array speed = asarray({0, 0});
  constexpr int steps = 1200;
  for (int step = 0; step < steps; ++step) {
    speed += max(position) - position - asarray({1, 0});
    position += speed + 1;
  }
  EXPECT_THAT(position.to_vector<int>(), testing::ElementsAre(steps + 1, steps + 2));
  EXPECT_LE(kernels_here(), steps * 4);
}

size_t resident_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

TEST_P(Values, ALoopThatNeverReadsLetsGoOfItsInputs) {
  const std::vector<float> chunk(1 << 20, 1);
  constexpr int steps = 600;
  const size_t before = resident_bytes();
  Array total = zeros({chunk.size()}, float32);
  for (int step = 0; step < steps; ++step) total += asarray(chunk);
  EXPECT_LT(resident_bytes(), before + (steps * chunk.size() * sizeof(float) / 2));
  EXPECT_EQ(min(total).item<float>(), steps);
}

TEST_P(Values, ALongLoopOfSmallStepsRunsAsItGoes) {
  Array x = asarray({0, 1});
  for (int step = 0; step < 20'000; ++step) x += 1;
  const uint64_t so_far = kernels_here();
  EXPECT_THAT(x.to_vector<int>(), testing::ElementsAre(20'000, 20'001));
  EXPECT_LE(kernels_here() - so_far, 8);
}

TEST_P(Values, EvalOfAViewCopiesNothing) {
  const Array x = asarray({1, 2, 3}) * 2;
  eval(x);
  eval(broadcast_to(x, {1LL << 50, 3}), flip(x), x[1]);
  EXPECT_EQ(kernels_here(), 1);
}

uint64_t kernels_compiled() {
  uint64_t count = 0;
  for (const Report::Device& device : report().devices) count += device.kernels_compiled;
  return count;
}

TEST_P(Values, OtherScalarsReuseTheKernels) {
  const Array x = asarray({1.0, 2.0, 3.0});
  const auto value_for = [&](int i) { return sum(((x * i) + 2.0) * (x - i))[newaxis].item<double>(); };
  EXPECT_EQ(value_for(7), -9 * 6 - 16 * 5 - 23 * 4);
  const uint64_t compiled = kernels_compiled();
  for (int i = -3; i <= 3; ++i) EXPECT_EQ(value_for(i), (14 * i) + 12 - (6 * i * i) - (6 * i));
  EXPECT_EQ(kernels_compiled(), compiled);
}

// A device may replay a sequence of kernels that it has seen before.
TEST_P(Values, ARepeatedSequenceFollowsItsSizesAndScalars) {
  const Array x = asarray(std::vector<int64_t>(40'000, 1));
  for (int64_t round = 0; round < 12; ++round) {
    const int64_t length = 40'000 - (round % 3 * 9000);
    const Array total = sum(cumulative_sum(x[Slice{0, length}] * (round / 2)));
    eval(total);
    EXPECT_EQ(total.item<int64_t>(), round / 2 * length * (length + 1) / 2);
  }
}

TEST_P(Values, ManyThreadsShareAndEvaluateOneGraph) {
  constexpr int count = 8;
  for (int round = 0; round < 20; ++round) {
    const Array shared = cumulative_sum(asarray(std::vector<int64_t>(1000, round)) + 1);
    std::array<int64_t, count> totals{};
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i)
      threads.emplace_back([&, i] { totals.at(i) = sum(shared * i).item<int64_t>(); });
    threads.clear();
    for (int i = 0; i < count; ++i) EXPECT_EQ(totals.at(i), 500'500 * (round + 1) * i);
  }
}

TEST_P(Values, AForkedChildComputesOnTheCpu) {
  const Array x = asarray(std::vector<double>(100'000, 1));
  EXPECT_EQ(sum(x).item<double>(), 100'000);
  const pid_t child = fork();
  if (child == 0) _exit(sum(x + x).item<double>() == 200'000 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  expect_on_cpu(1);
}

TEST_P(Values, DoNotDependOnTheRoundingModeOfTheThreadThatReadsThem) {
  const Array sums = asarray({1.0, -1.0}) + 0x1p-60;
  std::fesetround(FE_UPWARD);
  const std::vector<double> found = sums.to_vector<double>();
  const int mode_afterwards = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(found, testing::ElementsAre(1, -1));
  EXPECT_EQ(mode_afterwards, FE_UPWARD);
}

}  // namespace
}  // namespace shunt::test
