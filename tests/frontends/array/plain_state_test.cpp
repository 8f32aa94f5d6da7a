// The checks that plain C++ in a map's lambda does not depend on how often a body runs.
#include <random>

#include "tests/frontends/array/map_mistakes.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

TEST(Tracing, ABreakInACppLoopIsRefused) {
  const char* advice = "stands in a C++ loop, which it cannot leave";
  const auto in_range = [](Traced x) {
    for (auto i : range(10)) {
      for (int j = 0; j < 2; ++j) break_if(x * j > i);
    }
    return x;
  };
  EXPECT_THAT(mistake_in(in_range), testing::HasSubstr(advice));
  const auto in_a_branch = [](Traced x) {
    for (While loop(9); loop(x < 5); ++x) {
      for (int j = 0; j < 2; ++j) when(x > j, [&] { break_if(x > 3); });
    }
    return x;
  };
  EXPECT_THAT(mistake_in(in_a_branch), testing::HasSubstr(advice));
}

TEST(Tracing, ABreakMayRecurInAFunctionOrInALoopOfItsOwn) {
  const auto count_to = [](Traced& steps, const Traced& end) {
    break_if(steps >= end);
    ++steps;
  };
  const auto body = [&](Traced end) {
    Traced steps = 0;
    for ([[maybe_unused]] auto round : range(100)) {
      count_to(steps, end);
      count_to(steps, end);
    }
    for (int j = 0; j < 3; ++j) {
      for (auto i : range(100)) {
        break_if(i == 2);
        break_if(i == 5);
        steps += 100;
      }
    }
    return steps;
  };
  EXPECT_THAT(map(body, asarray({5, 8})).to_vector<int64_t>(), ElementsAre(605, 608));
}

constexpr const char* plain_state = "plain C++ state changes inside";

TEST(Tracing, PlainStateThatChangesInALoopIsRefused) {
  double t = 0;
  EXPECT_MISTAKE(
      plain_state, for (auto i : range(10)) {
        x += i > t;
        t += 0.1;
      });
  EXPECT_MISTAKE(plain_state, int least = 0; for (While loop(10); loop(x > least); ++least) x -= 1);
  EXPECT_MISTAKE(
      plain_state, std::vector<Traced> now{x}; std::vector<Traced> next{x}; for (auto i : range(10)) {
        next[0] = now[0] + (i > 0);
        std::swap(now, next);
      });
  EXPECT_MISTAKE(
      plain_state, bool is_first = true; for (auto i : range(10)) {
        if (!std::exchange(is_first, false)) x += i > 0;
      });
  Array table = asarray({1, 2, 3});
  EXPECT_MISTAKE(
      plain_state, for (auto i : range(3)) {
        x += table[i];
        table = table * 2;
      });
  random::Generator generator(1);
  EXPECT_MISTAKE(plain_state, for (auto i : range(3)) x += random::uniform(generator, {99})[i] > 0.5);
}

TEST(Tracing, ACounterThatFirstMattersInALaterRoundIsRefused) {
  for (int call = 0; call < 2; ++call)
    EXPECT_MISTAKE(plain_state, int n = 0; for (auto i : range(10)) if (++n > 5) x += i);
  EXPECT_MISTAKE(plain_state, int n = 0; for (auto i : range(4000)) if (++n > 2000) x += i);
  EXPECT_MISTAKE(plain_state, int n = 0; for (auto i : range(x)) x += i > (++n % 100 == 0));
  EXPECT_MISTAKE(plain_state, int n = 0; for (While loop(99); loop(x < 50); ++x)++ n; x += n > 7);
  EXPECT_MISTAKE(
      plain_state, int n = 0; for (auto i : range(20)) {
        for (auto j : range(20)) when(j > i, [&] { x += ++n == 399; });
      });
}

TEST(Tracing, AnInnerLoopLeavesTheOuterOneItsCheck) {
  EXPECT_MISTAKE(
      plain_state, int n = 0; for (auto i : range(10)) {
        for (auto j : range(i)) x += j > 0;
        x += ++n > 5;
      });
}

TEST(Tracing, ACounterIsRefusedOnceACapturedNumberMakesItMatter) {
  const auto skipping = [](int skipped) {
    const auto body = [&](Traced x) {
      int n = 0;
      for ([[maybe_unused]] auto i : range(10)) x += ++n > skipped;
      return x;
    };
    return map(body, asarray(0)).item<int>();
  };
  EXPECT_EQ(skipping(0), 10);
  EXPECT_ERROR(skipping(5), plain_state);
}

TEST(Tracing, ABodyThatMakesALargeArrayIsRepeatedOnlyAFewTimes) {
  const std::vector<int> weights(1 << 20, 2);
  int passes = 0;
  const auto body = [&](Traced x) {
    for (auto i : range(1000)) {
      ++passes;
      x += asarray(weights)[i];
    }
    return x;
  };
  EXPECT_EQ(map(body, asarray(0)).item<int>(), 2000);
  EXPECT_LT(passes, 20);
}

TEST(Tracing, ALoopIsCheckedAgainOnceItHasMoreRounds) {
  const auto with_rounds = [](int rounds) {
    const auto body = [&](Traced x) {
      int n = 0;
      for ([[maybe_unused]] auto i : range(rounds)) x += ++n > 5 ? 100 : 1;
      return x;
    };
    return map(body, asarray(0)).item<int>();
  };
  EXPECT_EQ(with_rounds(5), 5);
  EXPECT_ERROR(with_rounds(6), plain_state);
}

TEST(Tracing, PlainStateThatChangesInAnInnerBlockIsRefused) {
  EXPECT_MISTAKE(
      plain_state, for (auto i : range(3)) {
        int rounds = 0;
        for ([[maybe_unused]] auto j : range(i)) ++rounds;
        x += rounds;
      });
  EXPECT_MISTAKE(
      plain_state, for (auto i : range(3)) {
        int weight = 1;
        when(i > 1, [&] { weight *= 2; });
        x += weight;
      });
  EXPECT_MISTAKE(
      plain_state, std::vector<Traced> now{x}; std::vector<Traced> next{x}; for (auto i : range(10)) {
        next[0] = now[0] + 1;
        when(i > 5, [&] { std::swap(now, next); });
      });
}

TEST(Tracing, PlainStateThatIsReadOnlyAfterALoopIsRefused) {
  EXPECT_MISTAKE(plain_state, double t = 0; for ([[maybe_unused]] auto k : range(10)) t += 0.1; x += t);
  EXPECT_MISTAKE(plain_state, int n = 0; for (While loop(9); loop(x < 5); ++x)++ n; x += n);
  const auto swaps = [](const auto& self, std::vector<Traced>& u, std::vector<Traced>& v, int depth) -> void {
    if (depth == 0) return std::swap(u, v);
    for ([[maybe_unused]] auto k : range(10)) self(self, u, v, depth - 1);
  };
  for (int depth = 1; depth <= 4; ++depth)
    EXPECT_MISTAKE(plain_state, std::vector u{x}; std::vector v{x + 1}; swaps(swaps, u, v, depth); x = u[0]);
  EXPECT_MISTAKE(plain_state, Array table = arange(3);
                 for ([[maybe_unused]] auto k : range(10)) table = table * 2; x = table[x]);
  double sign = 1;
  EXPECT_MISTAKE(plain_state, for ([[maybe_unused]] auto k : range(10)) sign = -sign; x *= sign);
}

TEST(Tracing, AConstantThatOnlySomeElementsWouldSetIsRefused) {
  EXPECT_MISTAKE(plain_state, double f = 1; when(x > 1, [&] { f = 2; }); x *= f);
  EXPECT_MISTAKE(plain_state, double f = 1; when(x > 1, [&] { f = 2; }, [&] { f = 1; }); x *= f);
  EXPECT_MISTAKE(plain_state, bool found = false; for (auto k : range(3)) when(x == k, [&] { found = true; });
                 x += found);
  EXPECT_MISTAKE(plain_state, int f = 1; for ([[maybe_unused]] auto k : range(x - 1)) f = 2; x *= f);
  EXPECT_MISTAKE(plain_state, int f = 1; for ([[maybe_unused]] auto k : range(0)) f = 2; x *= f);
  EXPECT_MISTAKE(plain_state, int f = 1; for (While loop(9); loop(x < 2); ++x) f = 2; x *= f);
  EXPECT_MISTAKE(
      plain_state, int f = 1; for (auto k : range(3)) {
        break_if(x > k + 1);
        f = 2;
      } x *= f);
  EXPECT_MISTAKE(plain_state, Array table = arange(3); when(x > 1, [&] { table = arange(3) * 2; });
                 x = table[x]);
  EXPECT_MISTAKE(plain_state, const Traced y = x + 1; const Traced* p = &x; when(x > 1, [&] { p = &y; });
                 x = *p + 0);
  const auto along_an_axis = [](Traced x) {
    int axis = 0;
    when(x > 1, [&] { axis = 1; });
    return element_index(axis);
  };
  EXPECT_ERROR(map(along_an_axis, zeros({2, 2})), plain_state);
}

TEST(Tracing, AConstantIsRefusedWhereverItIsRead) {
  EXPECT_MISTAKE(plain_state, int f = 1; when(x > 1, [&] { f = 2; }); when(x > 0, [&] { x *= f; }));
  EXPECT_MISTAKE(plain_state, int f = 1; when(x > 1, [&] { f = 2; }, [&] { x *= f; }));
  EXPECT_MISTAKE(plain_state, when(x > 0, [&] {
                   int f = 1;
                   when(x > 1, [&] { f = 2; });
                   x *= f;
                 }));
  EXPECT_MISTAKE(plain_state, int f = 1;
                 when(x > 1, [&] { f = 2; }, [&] { f = 1; }); when(x > 0, [&] { x *= f; }));
  EXPECT_MISTAKE(
      plain_state, int f = 1; for (auto k : range(3)) {
        x *= f;
        when(x > k, [&] { f = 2; });
      });
  EXPECT_MISTAKE(
      plain_state, int f = 1; for (auto k : range(3)) {
        when(x > k, [&] { x *= f; });
        when(x > k, [&] { f = 2; });
      });
  EXPECT_MISTAKE(plain_state, int f = 1; for (int j = 0; j < 20; ++j) when(x > j, [&] { f = 2; });
                 when(x > 0, [&] { x *= f; }));
  EXPECT_MISTAKE(plain_state, int f = 1;
                 for (int j = 0; j < 20; ++j) when(x > j, [&] { x *= std::exchange(f, 2); }));
}

TEST(Tracing, AConstantInACapturedVariableIsRefused) {
  int f = 1;
  EXPECT_MISTAKE(plain_state, when(x > 1, [&] { f = 2; }); x *= f);
  f = 1;
  EXPECT_MISTAKE(plain_state, when(x > 1, [&] { f = 2; }); when(x > 0, [&] { x *= f; }));
  f = 1;
  EXPECT_MISTAKE(plain_state, Traced unset; when(x > 1, [&] { unset = f = 2; }); x *= f);
  auto with_its_own = [g = 1](Traced x) mutable {
    when(x > 1, [&] { g = 2; });
    return x * g;
  };
  EXPECT_ERROR(map(with_its_own, arange(3)), plain_state);
}

TEST(Tracing, PlainStateThatIsTheSameForAllElementsGivesItsNumber) {
  const auto body = [](Traced x) {
    std::vector<int> weights;
    for (auto k : range(3)) {
      weights = {10, 100};
      x += k;
    }
    int rounds = 0;
    for ([[maybe_unused]] auto k : range(1)) ++rounds;
    int own = 0;
    when(x > 4, [&] { x += ++own; });
    return (x * weights.at(1)) + rounds;
  };
  EXPECT_THAT(map(body, arange(2) + 1).to_vector<int64_t>(), ElementsAre(401, 601));
}

TEST(Tracing, AnUnsetVariableTakesItsTypeFromABody) {
  const Array table = asarray({10, 20, 30});
  const auto body = [&](Traced x) {
    std::array<Traced, 3> state;
    Traced& best = state[1];
    Traced& found = state[2];
    for (auto k : range(3)) {
      Traced half;
      when(k == x, [&] {
        best = k;
        found = k > 0;
        half = 0.5F;
      });
      x += astype(half, int32);
    }
    when(found, [&] { x += table[best]; });
    return std::tuple(x, best, state[0]);
  };
  const auto [sums, best, unused] = map(body, asarray({0, 2, 7}));
  EXPECT_THAT(sums.to_vector<int32_t>(), ElementsAre(0, 32, 7));
  EXPECT_EQ(best.dtype(), int64);
  EXPECT_EQ(unused.dtype(), float64);
}

TEST(Tracing, CapturedVariablesMayHoldWhatEachCallAssignsAnew) {
  Traced scratch;
  std::vector<Traced> terms(2);
  const auto body = [&](Traced x) {
    for (Traced& each : terms) each = x;
    when(x > 0, [&] {
      scratch = x * 10;
      terms[1] += scratch;
    });
    return terms[0] + terms[1];
  };
  EXPECT_THAT(map(body, asarray({0, 2})).to_vector<int32_t>(), ElementsAre(0, 24));
  std::vector<Traced> growing;
  EXPECT_MISTAKE("in a later call of it", growing.push_back(x); when(x > 1, [&] { x += growing[0]; }));
}

TEST(Tracing, WhatASkippedBodyReadsFirstDisturbsNothingAfterIt) {
  const Array few = asarray({1, 2});
  const Array many = asarray({5, 6, 7});
  const auto body = [&](Traced x) {
    when(x > 0, [&] { x += few[x] + element_index(1); });
    for (While loop(9); loop(x < 2);) ++x;
    return many[element_index(0)] + x + element_index(1);
  };
  EXPECT_THAT(map(body, astype(asarray({0, 1, 1, 0}, {2, 2}), int64)).to_vector<int64_t>(),
              ElementsAre(7, 10, 9, 9));
}

TEST(Tracing, AMutableLambdaChangesAsIfItWereCalledOnce) {
  const auto add_twice = [](Traced x, const auto& term) {
    for ([[maybe_unused]] auto k : range(Traced(2))) x += term;
    return x;
  };
  auto counting = [&, calls = 0, engine = std::minstd_rand(1)](auto x) mutable {
    return add_twice(x, ++calls + static_cast<int>(engine() % 10));
  };
  EXPECT_EQ(map(counting, asarray(0)).item<int>(), 2 * (1 + (48271 % 10)));
  EXPECT_EQ(map(counting, asarray(0)).item<int>(), 2 * (2 + (182605794 % 10)));

  std::vector<std::unique_ptr<int>> terms;
  terms.push_back(std::make_unique<int>(3));
  auto moved = [&, terms = std::move(terms), generator = random::Generator(7)](auto x) mutable {
    return add_twice(x, *terms[0]) + generator.uniform();
  };
  random::Generator generator(7);
  for (int call = 0; call < 2; ++call) {
    EXPECT_EQ(map(moved, arange(4)).to_vector<double>(),
              (arange(4) + 6 + random::uniform(generator, {4})).to_vector<double>());
  }
}

TEST(Tracing, ALambdaMayDrawArraysAroundBodiesThatDraw) {
  random::Generator generator(7);
  const auto body = [&](Traced i) {
    Traced total = 0.0;
    when(i >= 0, [&] { total += random::uniform(generator, {3})[i]; });
    for ([[maybe_unused]] auto k : range(2)) {
      random::Generator own(1);
      total += random::uniform(own, {3})[i];
    }
    total += random::uniform(generator, {3})[i];
    return total + random::uniform(generator, {1}).item<double>();
  };
  random::Generator same(7);
  random::Generator own(1);
  const Array each_round = random::uniform(own, {3});
  Array expected = random::uniform(same, {3}) + each_round + each_round;
  expected = expected + random::uniform(same, {3});
  expected = expected + random::uniform(same, {1});
  EXPECT_TRUE(all(abs(map(body, arange(3)) - expected) < 1e-14).item<bool>());
  EXPECT_EQ(generator.advance(), 3);
}

TEST(Tracing, OnlyALambdaWithBodiesOrDrawsIsCalledAgainAndNotForEachUnrolledRound) {
  int calls = 0;
  const auto with_branches = [&](int branches) {
    calls = 0;
    const auto body = [&](Traced x) {
      ++calls;
      for (int j = 0; j < branches; ++j) when(x == j, [&] { ++x; });
      return x;
    };
    return map(body, asarray(0)).item<int>();
  };
  EXPECT_EQ(with_branches(0), 0);
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(with_branches(50), 50);
  EXPECT_LE(calls, 4);
  EXPECT_MISTAKE("from one call of the lambda to the next", x += ++calls; when(x > 1, [&] { ++x; }));
}

TEST(Tracing, ABodyMayMakeItsOwnPlainVariablesAndArrays) {
  const Array table = asarray({1.0, 2.0, 3.0});
  const auto total_of = [&](Traced total) {
    std::vector<Traced> scratch;
    for (auto i : range(3)) {
      scratch.resize(2);
      double weight = 1;
      for (Traced& each : scratch) each = (weight *= 10) * table[i];
      const Array squares = map([](auto n) { return n * n; }, table);
      total += scratch[0] + scratch[1] + (table * 1000)[i] + asarray({0.5, 0.25, 0.125})[i] + squares[i];
    }
    return total;
  };
  EXPECT_EQ(map(total_of, asarray(0.0)).item<double>(), 660 + 6000 + 0.875 + 14);
}

TEST(Tracing, CheckingABodyTakesNoDrawsAndDoesNotDoubleWithEachLevel) {
  constexpr int depth = 12;
  random::Generator generator(1);
  int passes = 0;
  const auto nest = [&](const auto& self, Traced& total, int level) -> void {
    if (level == depth) {
      ++passes;
      total += floor(generator.uniform()) + 1;
      return;
    }
    for ([[maybe_unused]] auto round : range(2)) self(self, total, level + 1);
  };
  const auto body = [&](Traced total) {
    nest(nest, total, 0);
    when(total > 0, [&] { total += floor(generator.uniform() * random::uniform(generator, {2})[0]); });
    return total;
  };
  EXPECT_EQ(map(body, asarray(0.0)).item<double>(), 1 << depth);
  EXPECT_EQ(generator.advance(), 3);
  passes = 0;  // only the first map goes through every round
  map(body, asarray(0.0));
  EXPECT_LE(passes, 6 * depth);
}

TEST(Tracing, AMistakeAfterACheckedLoopKeepsItsMessage) {
  const Array few = arange(3);
  const Array many = arange(7);
  const auto read = [&](Traced n) {
    for (auto i : range(2)) n += few[(n * 0) + i];
    return many[n];
  };
  EXPECT_ERROR(eval(map(read, asarray({int64_t{8}}))), "9 is out of range for axis 0 of the shape (7,)");
}

}  // namespace
}  // namespace shunt::test
