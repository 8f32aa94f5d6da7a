// The rules of a map's lambda, which are the same for every device.
#include <thread>

#include "tests/frontends/array/map_mistakes.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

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
