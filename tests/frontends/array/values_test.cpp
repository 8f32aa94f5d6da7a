// When values are computed, kept and copied.
#include <sys/wait.h>
#include <unistd.h>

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

}  // namespace
}  // namespace shunt::test
