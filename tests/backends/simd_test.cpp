// The array tests hold the widest instruction set to the truth. These hold the others to that one.
#include <cmath>
#include <numeric>
#include <random>

#include "backends/cpu/dispatch.hpp"
#include "tests/fixtures.hpp"

namespace shunt::cpu {
namespace {

class EverySet : public testing::TestWithParam<const InstructionSet*> {};
INSTANTIATE_TEST_SUITE_P(Simd, EverySet, testing::ValuesIn(instruction_sets()),
                         [](const auto& each) { return each.param->name; });

std::vector<const InstructionSet*> narrower_sets() {
  std::vector<const InstructionSet*> sets = instruction_sets();
  std::erase(sets, &widest_instruction_set());
  return sets;
}

class NarrowerSet : public EverySet {};
INSTANTIATE_TEST_SUITE_P(Simd, NarrowerSet, testing::ValuesIn(narrower_sets()),
                         [](const auto& each) { return each.param->name; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(NarrowerSet);  // a machine may have only one set

// No multiple of any vector's length.
constexpr int64_t count = 101;

template <class T>
std::vector<T> sample(unsigned seed) {
  std::mt19937 bits(seed);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(std::uniform_real_distribution<>(-3, 3)(bits));
  if constexpr (std::is_floating_point_v<T>)
    std::ranges::copy(std::array<T, 4>{0, -T{0}, INFINITY, NAN}, values.begin() + seed);
  return values;
}

template <class Result, class T>
void check_step(const InstructionSet& set, shunt_opcode opcode, shunt_dtype dtype, shunt_dtype from,
                double ulps) {
  const Loop widest = widest_instruction_set().loop_for(opcode, dtype, from);
  ASSERT_EQ(set.loop_for(opcode, dtype, from) == nullptr, widest == nullptr) << opcode;
  if (widest == nullptr) return;
  const std::array operands{sample<T>(1), sample<T>(2), sample<T>(3)};
  const std::array<const void*, 3> places{operands[0].data(), operands[1].data(), operands[2].data()};
  constexpr Result canary = 77;
  std::vector<Result> found(count + 1, canary);
  std::vector<Result> expected(count);
  set.loop_for(opcode, dtype, from)(found.data(), places.data(), count);
  widest(expected.data(), places.data(), count);
  EXPECT_EQ(found.back(), canary) << opcode;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double a = found[i];
    const double b = expected[i];
    const bool is_near = std::abs(a - b) <= ulps * std::numeric_limits<Result>::epsilon() * std::abs(b);
    ASSERT_TRUE(a == b || is_near || (std::isnan(a) && std::isnan(b)))
        << "opcode " << opcode << ": " << a << ", not " << b;
  }
}

TEST_P(NarrowerSet, HasTheSameSteps) {
  for (shunt_opcode opcode = SHUNT_OP_ADD; opcode <= SHUNT_OP_SHIFT_RIGHT; ++opcode) {
    if (opcode >= SHUNT_OP_EQUAL && opcode <= SHUNT_OP_LESS_EQUAL) {
      check_step<uint8_t, float>(*GetParam(), opcode, SHUNT_BOOL, SHUNT_FLOAT32, 0);
      continue;
    }
    check_step<float, float>(*GetParam(), opcode, SHUNT_FLOAT32, SHUNT_FLOAT32, 8);
    check_step<double, double>(*GetParam(), opcode, SHUNT_FLOAT64, SHUNT_FLOAT64, 8);
    check_step<int32_t, int32_t>(*GetParam(), opcode, SHUNT_INT32, SHUNT_INT32, 0);
  }
  check_step<int32_t, float>(*GetParam(), SHUNT_OP_CAST, SHUNT_INT32, SHUNT_FLOAT32, 0);
  check_step<uint16_t, double>(*GetParam(), SHUNT_OP_CAST, SHUNT_FLOAT16, SHUNT_FLOAT64, 0);
}

template <class Result>
std::vector<Result> cast_on(const InstructionSet& set, shunt_dtype dtype, const std::vector<float>& values) {
  std::vector<Result> found(values.size());
  const void* const operand = values.data();
  set.loop_for(SHUNT_OP_CAST, dtype, SHUNT_FLOAT32)(found.data(), &operand, std::ssize(values));
  return found;
}

TEST_P(EverySet, CastsWhatANarrowIntegerCannotHoldToItsLowest) {
  using testing::ElementsAre;
  const std::vector<float> values{-1.5, 127.9, 255.9, 256, 40'000, NAN};
  EXPECT_THAT(cast_on<int8_t>(*GetParam(), SHUNT_INT8, values), ElementsAre(-1, 127, -128, -128, -128, -128));
  EXPECT_THAT(cast_on<uint8_t>(*GetParam(), SHUNT_UINT8, values), ElementsAre(0, 127, 255, 0, 0, 0));
  EXPECT_THAT(cast_on<int16_t>(*GetParam(), SHUNT_INT16, values),
              ElementsAre(-1, 127, 255, 256, -32768, -32768));
}

TEST_P(NarrowerSet, DrawsTheSameBits) {
  for (const shunt_opcode opcode : {SHUNT_OP_UNIFORM, SHUNT_OP_NORMAL}) {
    check_step<float, int64_t>(*GetParam(), opcode, SHUNT_FLOAT32, SHUNT_INT64, 0);
    check_step<double, int64_t>(*GetParam(), opcode, SHUNT_FLOAT64, SHUNT_INT64, 0);
  }
}

TEST_P(EverySet, DrawsInBatchesWhatItDrawsOneByOne) {
  std::mt19937_64 bits(1);
  std::array<std::array<uint64_t, count>, 3> operands{};
  for (auto& operand : operands) std::ranges::generate(operand, std::ref(bits));
  for (const auto& [opcode, dtype] :
       {std::pair(SHUNT_OP_RANDOM_BITS, SHUNT_INT64), std::pair(SHUNT_OP_NORMAL, SHUNT_FLOAT64)}) {
    const auto draw = [&, loop = GetParam()->loop_for(opcode, dtype, SHUNT_INT64)](int64_t at_once) {
      std::vector<uint64_t> found(count);
      for (int64_t i = 0; i < count; i += at_once) {
        const std::array<const void*, 3> places{&operands[0][i], &operands[1][i], operands[2].data()};
        loop(&found[i], places.data(), at_once);
      }
      return found;
    };
    EXPECT_EQ(draw(count), draw(1)) << opcode;
  }
}

TEST_P(EverySet, TakesEachKindOfLinkForAnyCount) {
  std::vector<float> x(300);
  std::iota(x.begin(), x.end(), 1);
  std::vector<ChainLink> links;
  for (const auto kind :
       {ChainLink::start, ChainLink::multiply, ChainLink::add, ChainLink::divide, ChainLink::multiply,
        ChainLink::subtract_from, ChainLink::subtract, ChainLink::divide_into})
    links.push_back({kind, false, x.data()});
  for (size_t length = 1; length < x.size(); ++length) {
    std::vector<float> found(length + 1, 7);
    GetParam()->chain_loop_for(SHUNT_FLOAT32)(found.data(), links.data(), links.data() + links.size(),
                                              static_cast<int64_t>(length), false);
    std::vector<float> expected(length + 1, 7);
    for (size_t i = 0; i < length; ++i) expected[i] = -1 / (x[i] + 1);
    ASSERT_EQ(found, expected) << length;
  }
}

TEST_P(EverySet, StreamsAndPacksEveryElement) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 0);
  std::vector<double> squares(count + 1, -1);
  const std::array<ChainLink, 2> links{
      {{ChainLink::start, true, values.data()}, {ChainLink::multiply, true, values.data()}}};
  GetParam()->chain_loop_for(SHUNT_FLOAT64)(squares.data(), links.begin(), links.end(), count, true);
  EXPECT_EQ(std::accumulate(squares.begin(), squares.end(), 0.0), 338'350 - 1);
  std::array<double, 6> block{};
  GetParam()->pack(block.data(), &squares[9], {3, -2, 2, 91}, sizeof(double));
  EXPECT_THAT(block, testing::ElementsAre(81, 49, 25, 10'000, 9604, 9216));
}

TEST_P(EverySet, UpdatesActiveTotalsAndRoundsTheProductFirst) {
  // The square is 1 + 2^-29 + 2^-60, of which an fma would keep the last part.
  const std::vector<double> x(count, 1 + 0x1p-30);
  std::vector<uint8_t> is_active(count, 1);
  is_active[40] = 0;
  std::vector<double> totals(count + 1, 1);
  std::array<const void*, 3> operands{is_active.data(), x.data(), x.data()};
  GetParam()->updating_loop_for(SHUNT_OP_SUBTRACT, SHUNT_FLOAT64, true)(totals.data(), operands.data(),
                                                                        count);
  std::vector<double> expected(count + 1, -0x1p-29);
  expected[40] = expected[count] = 1;
  EXPECT_EQ(totals, expected);

  operands[0] = nullptr;
  GetParam()->updating_loop_for(SHUNT_OP_ADD, SHUNT_FLOAT64, false)(totals.data(), operands.data(), count);
  std::fill_n(expected.begin(), count, 1 - 0x1p-30);
  expected[40] = 2 + 0x1p-30;
  EXPECT_EQ(totals, expected);
}

TEST_P(EverySet, AddsUpARow) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 1);
  const Reducer reducer = GetParam()->reducer_for(SHUNT_REDUCE_SUM, SHUNT_FLOAT32);
  std::array<int64_t, 2> total{};
  reducer.start(total.data(), 1);
  reducer.add_rows(total.data(), 1, values.data(), count, 0);
  float found = 0;
  reducer.store(total.data(), 1, &found, false);
  EXPECT_EQ(found, 5151);
}

}  // namespace
}  // namespace shunt::cpu
