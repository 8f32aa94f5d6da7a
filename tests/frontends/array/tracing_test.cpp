// The rules of a map's lambda, which are the same for every device.
#include <thread>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

template <class Body>
std::string mistake_in(const Body& body) {
  return error_of([&] { map(body, asarray({1, 2})); });
}
#define EXPECT_MISTAKE(text, ...)        \
  EXPECT_THAT(mistake_in([&](Traced x) { \
                __VA_ARGS__;             \
                return x;                \
              }),                        \
              testing::HasSubstr(text))

TEST(Tracing, TypesFollowThoseOfArrays) {
  const auto results = map(
      [](auto real, auto whole, auto half) {
        return std::tuple(real * 2.0, whole + 1, whole / 2, whole * real, whole > 1, half * 2, Traced(1),
                          Traced(1.0F));
      },
      asarray({1.5F}), asarray({3}), full({1}, 1.5, float16));
  std::vector<DType> types;
  std::vector<double> values;
  for (const Array& each : results) {
    types.push_back(each.dtype());
    values.push_back(astype(each, float64).item<double>());
  }
  EXPECT_THAT(types, ElementsAre(float32, int32, float64, float64, boolean, float16, int64, float32));
  EXPECT_THAT(values, ElementsAre(3, 4, 1.5, 4.5, 1, 3, 1, 1));
}

TEST(Tracing, EmptyArraysAndThoseWithNoAxesAreMapped) {
  const auto triangle = [](auto n) {
    Traced total = 0;
    for (auto i : range(n)) total += i;
    return total;
  };
  EXPECT_EQ(map(triangle, asarray(5)).item<int64_t>(), 10);
  EXPECT_EQ(map(triangle, zeros({2, 0}, int64)).shape(), Shape(2, 0));
  EXPECT_EQ(sum(map(triangle, zeros({0}, int64))).item<int64_t>(), 0);
}

TEST(Tracing, ResultsMayRepeatBeConstantOrBeTheArgument) {
  const std::vector<Array> results = map(
      [](auto x) {
        const Traced twice = x * 2;
        return std::vector<Traced>{twice, x, 7, twice};
      },
      asarray({1, 2}));
  EXPECT_THAT(concat(results).to_vector<int64_t>(), ElementsAre(2, 4, 1, 2, 7, 7, 2, 4));
}

TEST(Tracing, ACopyOfAnUnsetVariableSeesWhatEarlierRoundsAssigned) {
  const Array counted = map(
      [](auto rounds) {
        std::array<Traced, 2> state{};
        for ([[maybe_unused]] auto round : range(rounds)) {
          auto next = state;
          for (Traced& each : next) each += 1.0;
          state = next;
        }
        return state[1];
      },
      asarray({5, 0}));
  EXPECT_THAT(counted.to_vector<double>(), ElementsAre(5, 0));
}

TEST(Tracing, AnElementOfALocalArrayIsAReferenceAndItsCopyAValue) {
  const Array found = map(
      [](auto x) {
        LocalArray a(3, 0);
        auto& first = a[0];
        auto copy = a[0];
        copy += 100;
        for (auto i : range(3)) first += i;
        a[1] = x;
        std::swap(a[x], a[2]);
        a[1] += first;
        return a;
      },
      asarray({0, 1}));
  EXPECT_THAT(found.to_vector<int64_t>(), ElementsAre(0, 0, 3, 3, 3, 1));
}

TEST(Tracing, ABadReadEndsAWhileLoopAndIsWhatIsReported) {
  const Array table = arange(4);
  const auto search = [&](auto i) {
    for (While loop(int64_t{1} << 50); loop(table[i] < 100);) ++i;
    return i;
  };
  EXPECT_ERROR(eval(map(search, arange(3))), "map: 4 is out of range");
}

TEST(Tracing, ALambdaMayUseArraysAndOtherMaps) {
  const Array found = map(
      [](auto i) {
        const Array squares = map([](auto n) { return n * n; }, arange(5));
        return squares[i] + sum(squares);
      },
      asarray({4, 1}));
  EXPECT_THAT(found.to_vector<int64_t>(), ElementsAre(46, 31));
}

TEST(Tracing, ATracedValueWorksOnlyInItsOwnLambda) {
  Traced escaped;
  map([&](auto x) { return escaped = x; }, asarray({1}));
  EXPECT_ERROR(escaped + 1, "a traced value was used outside its lambda");
  EXPECT_ERROR(asarray({1, 2})[escaped], "outside its lambda");
  EXPECT_MISTAKE("outside its lambda", x += escaped);
  EXPECT_MISTAKE("outside its lambda", map([&](auto y) { return x + y; }, asarray({1})));
  EXPECT_MISTAKE("outside its lambda", std::string error;
                 std::thread([&] { error = error_of([&] { x + 1; }); }).join(); throw Error(error));
  EXPECT_ERROR(range(3), "range: works only inside the lambda of a map");
  EXPECT_ERROR(element_index(), "works only inside");
  EXPECT_ERROR(Traced(1.0), "works only inside");
}

TEST(Tracing, MistakesInLoopsSayWhatToWrite) {
  EXPECT_MISTAKE(
      "Write break_if", for (auto i : range(3)) {
        x += i > 0;
        break;
      });
  EXPECT_MISTAKE("no range or While loop to leave", break_if(x > 0));
  EXPECT_MISTAKE("cannot assign float64 to a variable that is int64", Traced total = 0;
                 for (auto i : range(3)) total += i / 2);
  EXPECT_MISTAKE("made inside a loop or a branch was used after it", std::vector<Traced> kept;
                 for (auto i : range(3)) kept.push_back(i); x = kept[0] + 1);
  EXPECT_MISTAKE("a Traced was destroyed in a loop", std::vector<Traced> state{x};
                 when(x > 1, [&] { state = std::vector{state[0] + 1}; }));
  EXPECT_MISTAKE("Write generator.uniform(", random::Generator generator(1);
                 x += random::uniform(generator, {}));
  EXPECT_MISTAKE("range: needs an integer, but got float64", range(x / 2));
  EXPECT_MISTAKE("the step cannot be 0", range(0, 3, 0));
  EXPECT_MISTAKE("the condition must be bool, but it is int32", when(x, [] {}));
  EXPECT_MISTAKE("A C++ loop in it is unrolled", for (int i = 0; i < 1'000'000; ++i) x += 1);
}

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

TEST(Tracing, PlainStateThatChangesInALoopIsRefused) {
  const char* advice = "plain C++ state changes inside a range or While loop";
  double t = 0;
  EXPECT_MISTAKE(
      advice, for (auto i : range(10)) {
        x += i > t;
        t += 0.1;
      });
  EXPECT_MISTAKE(advice, int least = 0; for (While loop(10); loop(x > least); ++least) x -= 1);
  EXPECT_MISTAKE(
      advice, std::vector<Traced> now{x}; std::vector<Traced> next{x}; for (auto i : range(10)) {
        next[0] = now[0] + (i > 0);
        std::swap(now, next);
      });
  EXPECT_MISTAKE(
      advice, bool is_first = true; for (auto i : range(10)) {
        if (!std::exchange(is_first, false)) x += i > 0;
      });
  Array table = asarray({1, 2, 3});
  EXPECT_MISTAKE(
      advice, for (auto i : range(3)) {
        x += table[i];
        table = table * 2;
      });
  random::Generator generator(1);
  EXPECT_MISTAKE(advice, for (auto i : range(3)) x += random::uniform(generator, {99})[i] > 0.5);
}

TEST(Tracing, PlainStateThatChangesInAnInnerBlockIsRefused) {
  const char* advice = "plain C++ state changes inside";
  EXPECT_MISTAKE(
      advice, for (auto i : range(3)) {
        int rounds = 0;
        for ([[maybe_unused]] auto j : range(i)) ++rounds;
        x += rounds;
      });
  EXPECT_MISTAKE(
      advice, for (auto i : range(3)) {
        int weight = 1;
        when(i > 1, [&] { weight *= 2; });
        x += weight;
      });
  EXPECT_MISTAKE(
      advice, std::vector<Traced> now{x}; std::vector<Traced> next{x}; for (auto i : range(10)) {
        next[0] = now[0] + 1;
        when(i > 5, [&] { std::swap(now, next); });
      });
  EXPECT_MISTAKE("plain C++ state changes inside a when", int t = 0; when(x > 1, [&] { x += ++t; }));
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
  EXPECT_LE(passes, depth + 1);
}

TEST(Tracing, AMistakeAfterACheckedLoopKeepsItsMessage) {
  const Array few = arange(3);
  const Array many = arange(7);
  const auto read = [&](Traced n) {
    for (auto i : range(2)) n += few[n - n + i];
    return many[n];
  };
  EXPECT_ERROR(eval(map(read, asarray({int64_t{8}}))), "9 is out of range for axis 0 of the shape (7,)");
}

TEST(Tracing, MistakesInReadsNameTheShape) {
  const Array table = zeros({2, 3});
  EXPECT_MISTAKE("an array of shape (2, 3) needs 2 indices", x = table[x] + 1);
  EXPECT_MISTAKE("one index more than the array has axes", table[x][x][x]);
  EXPECT_MISTAKE("3 is out of range for axis 1 of the shape (2, 3)", table[x][3]);
  EXPECT_MISTAKE("an array of shape (2, 3) is not a number", x = x + table);
  EXPECT_MISTAKE("index: needs an integer", table[x * 0.5]);
  EXPECT_MISTAKE("must be from 1 to 4096", LocalArray(5000));
  EXPECT_ERROR(eval(map([](auto i) { return zeros({0})[i]; }, asarray({0}))), "0 is out of range");
  EXPECT_ERROR(map([](auto a, auto b) { return a + b; }, zeros({2}), zeros({3})), "map: ");
}

TEST(Tracing, MistakesThatOnlyDataShowsAreFoundInALambdaToo) {
  random::Generator generator(1);
  EXPECT_ERROR(eval(map([](auto n) { return pow(2, n); }, asarray({1, -1}))), "cannot be raised to -1");
  EXPECT_ERROR(eval(map([&](auto n) { return generator.integers(0, n); }, asarray({1, 0}))),
               "there is none to draw");
  const Array table = arange(3);
  const auto one_too_far = [&](auto total) {
    for (auto i : range(4)) total += table[i];
    return total;
  };
  EXPECT_ERROR(eval(map(one_too_far, arange(1))), "3 is out of range");
}

}  // namespace
}  // namespace shunt::test
