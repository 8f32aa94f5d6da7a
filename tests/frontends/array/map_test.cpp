// Each traced body stands beside the same logic on plain numbers.
#include <numeric>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

class Map : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Map);

// More than a block of lanes or a group of threads, and no multiple of either.
constexpr int64_t count = 1003;

Array stored(const Array& x) {
  eval(x);
  return x;
}

uint64_t kernels_compiled() {
  uint64_t all = 0;
  for (const Report::Device& device : report().devices) all += device.kernels_compiled;
  return all;
}

int64_t collatz_length(int64_t n) {
  int64_t steps = 0;
  for (; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : (3 * n) + 1;
  return steps;
}

Array collatz_lengths(const Array& starts, int64_t bound) {
  return map(
      [&](auto n) {
        Traced steps = 0;
        for (While loop(bound); loop(n != 1); ++steps) n = where(n % 2 == 0, floor_divide(n, 2), (3 * n) + 1);
        return steps;
      },
      starts);
}

TEST_P(Map, OneLambdaServesPlainNumbersAndArraysThatBroadcast) {
  const auto formula = [](auto a, auto b) {
    using std::exp, std::lgamma, std::max, std::sqrt;
    auto total = sqrt(a) * exp(-b);
    total += lgamma(a + 3) / 2;
    return max(total, b);
  };
  const std::vector<double> rows = random_values<double>(17, 0, 9);
  const std::vector<double> columns = random_values<double>(59, 0, 2);
  const Array result = map(formula, asarray(rows, {17, 1}), asarray(columns));
  EXPECT_EQ(result.shape(), Shape(17, 59));
  EXPECT_TRUE(
      has_elements<double>(result, [&](size_t i) { return formula(rows[i / 59], columns[i % 59]); }, 32));
}

TEST_P(Map, LanesLeaveAWhileLoopAtDifferentTimes) {
  EXPECT_TRUE(has_elements<int64_t>(collatz_lengths(arange(count) + 1, 200),
                                    [](size_t i) { return collatz_length(static_cast<int64_t>(i) + 1); }));
}

TEST_P(Map, AWhileLoopMayUseAllItsBoundButNoMore) {
  const Array starts = arange(count) + 1;  // 871 takes the most steps
  EXPECT_EQ(collatz_lengths(starts, 178).to_vector<int64_t>()[870], 178);
  const Array cut_short = collatz_lengths(starts, 177);
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_ERROR(eval(cut_short), "reached its bound of 177 rounds");
}

TEST_P(Map, NestedLoopsAndBranchesTakeEachElementsOwnWay) {
  const auto [totals, rounds] = map(
      [](auto n) {
        Traced total = 0;
        Traced done = 0;
        for (auto i : range(n % 7, n % 23, 2)) {
          when((i + n) % 3 == 0,
               [&] {
                 for (auto j : range(i, -1, -1)) {
                   total += j * i;
                   when(total % 5 == 0, [&] { break_if(j < 4); });
                   total ^= 1;
                 }
               },
               [&] { total -= n; });
          break_if(total > 700);
          ++done;
        }
        return std::pair(total, done);
      },
      arange(count));
  const auto plain = [](size_t index) {
    const auto n = static_cast<int64_t>(index);
    int64_t total = 0;
    int64_t done = 0;
    for (int64_t i = n % 7; i < n % 23; i += 2) {
      if ((i + n) % 3 == 0) {
        for (int64_t j = i; j > -1; --j) {
          total += j * i;
          if (total % 5 == 0 && j < 4) break;
          total ^= 1;
        }
      } else {
        total -= n;
      }
      if (total > 700) break;
      ++done;
    }
    return std::pair(total, done);
  };
  EXPECT_TRUE(has_elements<int64_t>(totals, [&](size_t i) { return plain(i).first; }));
  EXPECT_TRUE(has_elements<int64_t>(rounds, [&](size_t i) { return plain(i).second; }));
  EXPECT_EQ(kernels_here(), 1) << "the second result comes with the first";
}

TEST_P(Map, VariablesThatSwapInALoopKeepBothValues) {
  const Array fibonacci = map(
      [](auto n) {
        Traced a = 0;
        Traced b = 1;
        for ([[maybe_unused]] auto round : range(n)) {
          std::swap(a, b);
          b += a;
        }
        return a;
      },
      asarray({0, 10, -3, 1, 90}));
  EXPECT_THAT(fibonacci.to_vector<int64_t>(), ElementsAre(0, 55, 0, 1, 2880067194370816120));
}

// The CPU does `total += x * y` in place, at the store. Here that would be too late, or the wrong total.
TEST_P(Map, UpdatesSeeEachValueAsItWasWhenItWasRead) {
  const auto update = [](auto n, auto& a, auto& b, auto& row, auto round, const auto& only_if) {
    const auto product = a * b;
    const auto next = b + (n * round);
    a = a + 1;
    row[0] += product;
    row[1] = row[2] - (b * round);
    b = next;
    const auto kept = row[1] + n;
    row[1] = a;
    row[0] += row[1];
    row[1] = kept;
    a -= a * b;
    row[n % 3] += a * 3;
    only_if(a % 2 == 0, [&] { row[2] -= n * b; });
    a = a & 1023;
    row[2] = row[2] & 1023;
    b += row[2];
  };
  const Array found = map(
      [&](auto n) {
        Traced a = n;
        Traced b = n + 2;
        LocalArray row(3, int64_t{1});
        for (auto round : range((n % 5) + 1))
          update(n, a, b, row, round, [](auto condition, const auto& action) { when(condition, action); });
        return row[0] + (3 * row[1]) + (5 * row[2]) + b;
      },
      arange(count));
  EXPECT_TRUE(has_elements<int64_t>(found, [&](size_t index) {
    const auto n = static_cast<int64_t>(index);
    int64_t a = n;
    int64_t b = n + 2;
    std::array<int64_t, 3> row{1, 1, 1};
    for (int64_t round = 0; round <= n % 5; ++round)
      update(n, a, b, row, round, [](bool condition, const auto& action) { condition ? action() : void(); });
    return row[0] + (3 * row[1]) + (5 * row[2]) + b;
  }));
}

TEST_P(Map, EachElementSortsALocalArrayOfItsOwn) {
  constexpr int width = 9;
  std::vector<float> values = random_values<float>(count * width, -1, 1);
  const Array table = asarray(values, {count, width});
  const Array sorted = map(
      [&](auto row) {
        LocalArray own(width, 0.0F);
        for (auto i : range(width)) {
          const Traced next = table[row][i];
          Traced at = i;
          for (While loop(width); loop(at > 0); --at) {
            break_if(own[at - 1] <= next);
            own[at] = own[at - 1];
          }
          own[at] = next;
        }
        return own;
      },
      arange(count));
  for (auto row = values.begin(); row != values.end(); row += width) std::sort(row, row + width);
  EXPECT_EQ(sorted.shape(), Shape(count, width));
  EXPECT_EQ(sorted.to_vector<float>(), values);
}

TEST_P(Map, ReadsViewsAndKnowsWhereItIs) {
  const Array table = matrix_transpose(stored(reshape(arange(12), {3, 4})))[Slice{.step = -1}];
  const Array scale = stored(asarray({100}) * 1);
  const auto [reads, places] = map(
      [&](auto /*zero*/) {
        return std::pair(table[element_index(0)][element_index(-1)] + scale, element_index());
      },
      zeros({2, 3}));
  EXPECT_THAT(reads.to_vector<int64_t>(), ElementsAre(103, 107, 111, 102, 106, 110));
  EXPECT_THAT(places.to_vector<int64_t>(), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_P(Map, AReadOutOfRangeIsAnErrorUnlessABranchAvoidsIt) {
  const Array table = asarray({10, 20, 30});
  const auto read = [&](int64_t wrong, int64_t below) {
    std::vector<int64_t> indices(count, 1);
    indices[count - 2] = wrong;
    return map(
        [&](auto i) {
          Traced found = astype(Traced(-1), int32);
          when(i < below, [&] { found = table[i]; });
          return found;
        },
        asarray(indices));
  };
  for (const int64_t wrong : {int64_t{3}, int64_t{-1}, int64_t{1} << 40}) {
    EXPECT_ERROR(eval(read(wrong, INT64_MAX)),
                 std::to_string(wrong) + " is out of range for axis 0 of the shape (3,)");
  }
  EXPECT_ERROR(eval(sum(read(INT64_MIN, 5))), "is out of range");
  EXPECT_TRUE(has_elements<int>(read(3, 3), [](size_t i) { return i == count - 2 ? -1 : 20; }));
}

TEST_P(Map, AWriteOutOfRangeIsAnError) {
  const auto mark = [](auto i) {
    LocalArray marks(3, 0);
    marks[i] += 5;
    return marks;
  };
  EXPECT_THAT(map(mark, asarray({2, 0})).to_vector<int64_t>(), ElementsAre(0, 0, 5, 5, 0, 0));
  EXPECT_ERROR(eval(map(mark, asarray({2, 1'000'000}))),
               "1000000 is out of range for a LocalArray of size 3");
}

TEST_P(Map, FusesWithWhatComesBeforeAndAReductionAfter) {
  int64_t expected = 0;
  for (int64_t i = 0; i < 40 * count; ++i) expected += 2 * collatz_length((3 * i) + 1);
  EXPECT_EQ(sum(2 * collatz_lengths((3 * arange(40 * count)) + 1, 999)).item<int64_t>(), expected);
  EXPECT_EQ(kernels_here(), 1);
}

TEST_P(Map, MapsWhoseArraysWouldNotFitTogetherStayApart) {
  Array x = stored(arange(100));
  for (int round = 0; round < 12; ++round) {
    x = map(
        [](auto n) {
          LocalArray own(LocalArray::most_elements, 1);
          own[n] = n;
          return own[n] + own[n + 1];
        },
        x);
  }
  EXPECT_TRUE(has_elements<int64_t>(x, [](size_t i) { return i + 12; }));
  EXPECT_EQ(kernels_here(), 13);
}

// Few elements share out the rounds of their sums, and many do not.
TEST_P(Map, SumsInLoopsAreRightForAnyNumberOfElements) {
  const std::vector<int64_t> terms = random_values<int64_t>(777, -99, 99);
  const Array table = asarray(terms);
  const auto traced = [&](auto n) {
    Traced state = n;
    for ([[maybe_unused]] auto step : range((n % 3) + 1)) {
      Traced total = state;
      Traced positives = 0.5;
      for (auto i : range(table.size())) {
        total -= table[i] * (state % 11);
        when(table[i] > state % 50, [&] { positives += 1; });
      }
      state = total + astype(positives * 2, int64);
    }
    return state;
  };
  const auto plain = [&](size_t n) {
    const auto modulo = [](int64_t x, int64_t y) { return ((x % y) + y) % y; };
    auto state = static_cast<int64_t>(n);
    for (size_t step = 0; step <= n % 3; ++step) {
      int64_t total = state + 1;
      for (const int64_t term : terms)
        total += (term > modulo(state, 50) ? 2 : 0) - (term * modulo(state, 11));
      state = total;
    }
    return state;
  };
  for (const int64_t elements : {2, 37, 1003})
    EXPECT_TRUE(has_elements<int64_t>(map(traced, arange(elements)), plain)) << elements;
}

TEST_P(Map, TermsAndFactorsThatCancelDoNotOverflowInALoop) {
  const auto sum_and_product = [](auto start) {
    Traced total = start;
    Traced rounds = 0;
    for (auto i : range(5001)) {
      total += where(i % 2 == 0, 0x1p1022, -0x1p1022);
      ++rounds;
    }
    Traced product = 1.0;
    for (auto i : range(5001)) product *= where(i % 2 == 0, 0x1p500, 0x1p-500);
    return std::tuple(total, rounds, product);
  };
  for (const int64_t elements : {2, 1003}) {
    const auto [totals, rounds, products] = map(sum_and_product, stored(full({elements}, 0x1p1020)));
    EXPECT_TRUE(has_elements<double>(totals, [](size_t) { return 0x5p1020; }));
    EXPECT_TRUE(has_elements<int64_t>(rounds, [](size_t) { return 5001; }));
    EXPECT_TRUE(has_elements<double>(products, [](size_t) { return 0x1p500; }));
  }
}

TEST_P(Map, ALoopWhoseTotalIsReadKeepsItsOrder) {
  const Array found = map(
      [](auto n) {
        Traced total = n;
        Traced of_totals = 0;
        for (auto i : range(5000)) {
          total += i;
          of_totals += total;
        }
        return of_totals;
      },
      arange(2));
  EXPECT_THAT(found.to_vector<int64_t>(), ElementsAre(20'833'332'500, 20'833'337'500));  // (n^3 - n) / 6
}

TEST_P(Map, OutsideLoopsItDrawsWhatAnArrayWould) {
  random::Generator for_the_lambda(7);
  random::Generator for_arrays(7);
  const auto [reals, integers] = map(
      [&](auto /*zero*/) {
        const Traced real = for_the_lambda.normal();
        return std::pair(real, for_the_lambda.integers(-5, 5));
      },
      zeros({count}));
  EXPECT_EQ(reals.to_vector<double>(), random::normal(for_arrays, {count}).to_vector<double>());
  EXPECT_EQ(integers.to_vector<int64_t>(), random::integers(for_arrays, -5, 5, {count}).to_vector<int64_t>());
}

TEST_P(Map, EveryRoundDrawsAnewAndEveryDeviceDrawsAlike) {
  const auto draws = [] {
    random::Generator generator(7);
    return map(
               [&](auto /*zero*/) {
                 LocalArray all(24);
                 for (auto i : range(3)) {
                   for (auto j : range(4)) {
                     for (int k = 0; k < 2; ++k) all[(8 * i) + (2 * j) + k] = generator.uniform();
                   }
                 }
                 return all;
               },
               zeros({count}))
        .to_vector<double>();
  };
  std::vector<double> found = draws();
  Settings on_the_cpu = settings();
  on_the_cpu.force = "cpu";
  configure(on_the_cpu);
  EXPECT_EQ(found, draws());
  allow_the_cpu();
  EXPECT_NEAR(std::reduce(found.begin(), found.end()) / (24 * count), 0.5, 0.01);
  std::ranges::sort(found);
  EXPECT_EQ(std::ranges::adjacent_find(found), found.end());
}

TEST_P(Map, OtherScalarsSeedsAndOffsetsNeedNoCompilation) {
  const Array data = stored(arange(4000.0));
  const auto run = [&](int64_t offset, int64_t rounds, double scale, uint64_t seed) {
    random::Generator generator(seed);
    const Array table = data[Slice{offset + 1, offset + 501}];
    const Array slice = data[Slice{offset, offset + count}];
    const Array found = map(
        [&](auto x) {
          for (auto i : range(rounds)) x += (scale * table[i]) + floor(generator.uniform());
          return x;
        },
        slice);
    const auto terms = static_cast<double>(rounds * ((2 * offset) + rounds + 1)) / 2;
    EXPECT_TRUE(has_elements<double>(found, [&](size_t i) {
      return static_cast<double>(offset + static_cast<int64_t>(i)) + (scale * terms);
    }));
    EXPECT_TRUE(has_elements<double>(slice * scale, [&](size_t i) {
      return scale * static_cast<double>(offset + static_cast<int64_t>(i));
    }));
  };
  run(8, 3, 0.5, 1);
  const uint64_t compiled = kernels_compiled();
  run(0, 1, 1, 0);
  run(1001, 400, 2, 2);
  EXPECT_EQ(kernels_compiled(), compiled);
}

TEST_P(Map, TakesMoreNumbersThanAKernelHasArguments) {
  const auto polynomial = [](auto x) {
    auto total = x;
    for (int k = 0; k < 70; ++k) total = (total * x) + (k % 2 == 0 ? k : k + 0.5);
    return total;
  };
  EXPECT_THAT(map(polynomial, asarray({1.0, -1.0})).to_vector<double>(),
              ElementsAre(polynomial(1.0), polynomial(-1.0)));
}

TEST_P(Map, AMistakeInOneTileOfAStreamIsFound) {
  std::vector<int64_t> indices(5'000'000, 1);
  const Array table = asarray({1.0, 2.0});
  const auto look_up = [&] {
    return map([&](auto i) { return table[i]; }, borrow(std::span(indices))).to_vector<double>();
  };
  EXPECT_EQ(std::ranges::count(look_up(), 2), std::ssize(indices));
  indices[3] = 2;
  EXPECT_ERROR(look_up(), "2 is out of range");
}

}  // namespace
}  // namespace shunt::test
