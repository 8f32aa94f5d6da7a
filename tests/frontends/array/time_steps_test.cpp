// Loops of updates, rolls and pads, beside the same in plain C++.
#include <sys/wait.h>

#include <thread>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

class TimeSteps : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(TimeSteps);

const Slice before{0, -2}, inner{1, -1}, after{2};

struct Grid {
  Grid(int64_t its_rows, int64_t its_columns, unsigned seed = 1)
      : rows(its_rows),
        columns(its_columns),
        values(random_values<double>(static_cast<size_t>(rows * columns), 0, 1, seed)) {}

  double& operator()(int64_t row, int64_t column) {
    return values[static_cast<size_t>((row * columns) + column)];
  }
  [[nodiscard]] Array array() const { return asarray(values, {rows, columns}); }

  void smooth_from(Grid from) {
    for (int64_t i = 1; i + 1 < rows; ++i) {
      for (int64_t j = 1; j + 1 < columns; ++j) (*this)(i, j) = 0.5 * (from(i - 1, j) + from(i, j + 1));
    }
  }

  int64_t rows, columns;
  std::vector<double> values;
};

Array smoothed(const Array& into, const Array& from) {
  return update(into, {inner, inner}, 0.5 * (from[{before, inner}] + from[{inner, after}]));
}

TEST_P(TimeSteps, ASweepIsOneKernelThatWritesStraightIntoItsTarget) {
  constexpr uint64_t steps = 400;
  Grid x(21, 130, 1), y(21, 130, 2);
  Array a = x.array(), b = y.array();
  for (uint64_t step = 0; step < steps / 2; ++step) {
    b = smoothed(b, a);
    a = smoothed(a, b);
    y.smooth_from(x);
    x.smooth_from(y);
  }
  EXPECT_EQ(a.to_vector<double>(), x.values);
  EXPECT_EQ(b.to_vector<double>(), y.values);
  EXPECT_LT(kernels_here(), steps + (steps / 20));
}

TEST_P(TimeSteps, EveryVersionThatIsStillReadKeepsItsValues) {
  Grid x(9, 130, 1), y(9, 130, 2);
  Array a = x.array(), b = y.array();
  std::vector<std::pair<Array, std::vector<double>>> kept;
  Array corners = asarray(0.0);
  double expected_corners = 0;
  for (int step = 0; step < 150; ++step) {
    if (step % 7 == 0) kept.emplace_back(b, y.values);
    if (step % 11 == 0) kept.emplace_back(flip(flip(b)) * 1, y.values);
    if (step % 13 == 0) kept.emplace_back(smoothed(b, a), std::vector<double>{});
    const Array old = b[{1, 1}];
    const double expected_old = y(1, 1);
    b = smoothed(b, a);
    y.smooth_from(x);
    if (step % 13 == 0) kept.back().second = y.values;
    // One reads the old version only after the new one is there.
    corners = corners + (step % 2 == 0 ? old : old * b[{2, 2}]);
    expected_corners += step % 2 == 0 ? expected_old : expected_old * y(2, 2);
    a = smoothed(a, b);
    x.smooth_from(y);
  }
  eval(a, corners);
  EXPECT_EQ(a.to_vector<double>(), x.values);
  EXPECT_EQ(corners.item<double>(), expected_corners);
  for (const auto& [array, expected] : kept) EXPECT_EQ(array.to_vector<double>(), expected);
}

TEST_P(TimeSteps, AHeldArrayThatAnUpdateReplacesWhollyKeepsItsValues) {
  Array u = update(arange(8.0), 0, 100.0);
  const Array kept = update(zeros({8}), Slice{0, 4}, u[Slice{0, 4}]);
  u = update(u, Slice{0, 2}, 7.0);
  EXPECT_EQ(update(kept, Slice{.step = -1}, u).to_vector<double>(),
            (std::vector<double>{7, 6, 5, 4, 3, 2, 7, 7}));
  EXPECT_EQ(kept.to_vector<double>(), (std::vector<double>{100, 1, 2, 3, 0, 0, 0, 0}));
}

TEST_P(TimeSteps, TwoUpdatesOfOneArrayDoNotSeeEachOther) {
  const auto both = [] {
    const Array base = cumulative_sum(ones({6}));
    return update(base, Slice{0, 2}, 10.0) + update(base, Slice{1, 3}, 100.0);
  };
  EXPECT_THAT(both().to_vector<double>(), testing::ElementsAre(11, 110, 103, 8, 10, 12));
}

TEST_P(TimeSteps, AnUpdateMayReadTheArrayThatItReplacesAPartOf) {
  for (const int64_t rows : {5, 2100}) {
    Grid x(rows, 130);
    Array a = x.array();
    for (int step = 0; step < 4; ++step) {
      a = smoothed(a, a);
      a = update(a, 0, a[1]);
      a = update(a, {Slice{1, 4}, -1}, a[{Slice{0, 3}, -1}]);
      x.smooth_from(x);
      for (int64_t j = 0; j < x.columns; ++j) x(0, j) = x(1, j);
      for (int64_t i = 3; i > 0; --i) x(i, x.columns - 1) = x(i - 1, x.columns - 1);
    }
    EXPECT_EQ(a.to_vector<double>(), x.values);
  }
}

TEST_P(TimeSteps, AStencilOfRollsIsOneKernelInEachStep) {
  for (const int64_t columns : {7, 130, 700}) {
    Grid x(5, columns);
    Array a = x.array();
    const uint64_t kernels = kernels_here();
    for (int step = 0; step < 3; ++step) {
      a = roll(a, {1}, 0) - roll(a, {-2}, 1) + roll(a, {2, 3}, {0, 1});
      Grid old = x;
      for (int64_t i = 0; i < 5; ++i) {
        for (int64_t j = 0; j < columns; ++j) {
          x(i, j) =
              old((i + 4) % 5, j) - old(i, (j + 2) % columns) + old((i + 3) % 5, (j + columns - 3) % columns);
        }
      }
    }
    EXPECT_EQ(a.to_vector<double>(), x.values);
    EXPECT_EQ(kernels_here() - kernels, 3);
  }
}

TEST_P(TimeSteps, PadAndConcatFuseIntoWhatReadsThem) {
  Grid x(40, 600, 1), y(40, 300, 2);
  const auto padded = [&](size_t at) {
    const auto [i, j] = std::pair((static_cast<int64_t>(at) / 605) - 1, (static_cast<int64_t>(at) % 605) - 2);
    return 2 * (i >= 0 && i < 40 && j >= 0 && j < 600 ? x(i, j) : 7);
  };
  EXPECT_TRUE(has_elements<double>(2 * pad(x.array(), {{1, 1}, {2, 3}}, 7.0), padded));
  const auto joined = [&](size_t at) {
    const auto [i, j] = std::pair(static_cast<int64_t>(at) / 900, static_cast<int64_t>(at) % 900);
    return 2 * (j < 600 ? x(i, j) : y(i, 899 - j));
  };
  EXPECT_TRUE(has_elements<double>(2 * concat({x.array(), flip(y.array(), 1)}, 1), joined));
  const auto reflected = [&](size_t at) {
    return 2 * x.values[at < 3 ? 3 - at : std::min(at - 3, 48'001 - at)];
  };
  EXPECT_TRUE(has_elements<double>(2 * pad(reshape(x.array(), {-1}), 3, PadMode::reflect), reflected));
  EXPECT_EQ(kernels_here(), 3);
}

TEST_P(TimeSteps, IndexArithmeticWrapsAndComparesAsIntegersDo) {
  const Array i = arange(1500);
  const Array wrapped = where(i * (int64_t{1} << 60) < 0, i, 700 - i);
  EXPECT_TRUE(has_elements<int64_t>(maximum(wrapped, minimum(3 * i - 1000, 5)), [](size_t at) {
    const auto index = static_cast<int64_t>(at);
    return std::max(at % 16 >= 8 ? index : 700 - index, std::min<int64_t>((3 * index) - 1000, 5));
  }));
  EXPECT_TRUE(has_elements<bool>((1000 - 7 * i <= 300) & (i < 1025),
                                 [](size_t at) { return at >= 100 && at < 1025; }));
}

TEST_P(TimeSteps, AsyncEvalComputesOnceAndLetsGoOfBorrowedMemory) {
  std::vector<double> lent(5000, 2);
  const Array doubled = borrow(lent) * 2;
  async_eval(doubled);
  std::ranges::fill(lent, 0);
  EXPECT_EQ(kernels_here(), 1);
  EXPECT_EQ(doubled.to_vector<double>(), std::vector<double>(5000, 4));
  EXPECT_EQ(kernels_here(), 1);
}

TEST_P(TimeSteps, AnErrorInTheBackgroundReachesTheProgram) {
  const Array bad = take(arange(3), asarray({1, 7}) * 1);
  async_eval(bad);
  EXPECT_ERROR(eval(bad), "7 is out of range");
  const auto long_loop = [&] {
    Array x = bad;
    for (int step = 0; step < 5000; ++step) x = update(x, 0, x[1] + 1);
  };
  EXPECT_ERROR(long_loop(), "7 is out of range");
}

TEST_P(TimeSteps, WorkThatAThreadHasBegunIsDoneWhenThatEndsOrForks) {
  const Array first = cumulative_sum(ones({1000}));
  std::thread([&] { async_eval(first); }).join();
  EXPECT_EQ(kernels_here(), 2);
  const Array second = first * 2;
  async_eval(second);
  const pid_t child = fork();
  if (child == 0) _exit(second[-1].item<double>() == 2000 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  allow_the_cpu();  // the child counts in the same report
}

TEST_P(TimeSteps, AForkedChildComputesWhateverItsParentsWorkersWereDoing) {
  const Array x = asarray(std::vector<double>(300'000, 2));
  for (int round = 1; round <= 100; ++round) {
    eval(sum(sin(x + round)));
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(sum(ones({300'000}) * round).item<double>() == 300'000.0 * round ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
  allow_the_cpu();
}

}  // namespace
}  // namespace shunt::test
