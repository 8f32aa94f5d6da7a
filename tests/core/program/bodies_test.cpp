#include "core/program/cost.hpp"
#include "core/program/tracer.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

/// total = x; for (round < scalar 0) total = next(total, round, x)
template <class Next>
Body loop_of(const Next& next) {
  Tracer tracer;
  const StepId x = tracer.add(SHUNT_OP_INPUT, float64, 0);
  const StepId total = tracer.variable(x);
  const StepId round = tracer.cast(tracer.begin_loop(tracer.add(SHUNT_OP_SCALAR, int32, 0)), float64);
  tracer.store(total, next(tracer, tracer.load(total), round, x));
  tracer.end();
  const StepId result = tracer.load(total);
  return std::move(tracer).finish({result});
}

auto first(const Body& body, shunt_opcode opcode) {
  return std::ranges::find(body.steps, opcode, &shunt_step::opcode);
}

TEST(Bodies, ComputeOnceWhatALoopDoesNotChangeAndDropWhatIsUnused) {
  const Body body = loop_of([](Tracer& tracer, StepId total, StepId round, StepId x) {
    tracer.apply(SHUNT_OP_LOG, round);
    const StepId one = tracer.apply(SHUNT_OP_EXP, x);
    return tracer.apply(SHUNT_OP_ADD, tracer.apply(SHUNT_OP_MULTIPLY, total, one),
                        tracer.apply(SHUNT_OP_EXP, x));
  });
  EXPECT_EQ(std::ranges::count(body.steps, SHUNT_OP_EXP, &shunt_step::opcode), 1);
  EXPECT_LT(first(body, SHUNT_OP_EXP), first(body, SHUNT_OP_LOOP));
  EXPECT_FALSE(body.has(SHUNT_OP_LOG));
}

TEST(Bodies, MayTakeRoundsInAnyOrderOnlyIfTheyJustAdd) {
  const auto is_of_sums = [](shunt_opcode opcode, bool total_is_first, bool total_is_second) {
    const Body body = loop_of([&](Tracer& tracer, StepId total, StepId round, StepId /*x*/) {
      return tracer.apply(opcode, total_is_first ? total : round, total_is_second ? total : round);
    });
    return first(body, SHUNT_OP_LOOP)->operands[1] == SHUNT_LOOP_OF_SUMS;
  };
  EXPECT_TRUE(is_of_sums(SHUNT_OP_ADD, false, true));
  EXPECT_TRUE(is_of_sums(SHUNT_OP_SUBTRACT, true, false));
  EXPECT_FALSE(is_of_sums(SHUNT_OP_SUBTRACT, false, true));
  EXPECT_FALSE(is_of_sums(SHUNT_OP_ADD, true, true));
  EXPECT_FALSE(is_of_sums(SHUNT_OP_ADD, false, false));
  EXPECT_FALSE(is_of_sums(SHUNT_OP_MULTIPLY, true, false));
}

TEST(Bodies, CostAsManyRoundsAsTheirScalarsSay) {
  const Body body =
      loop_of([](Tracer& tracer, StepId total, StepId, StepId) { return tracer.apply(SHUNT_OP_EXP, total); });
  const auto cost_for = [&](int64_t rounds) {
    return cost_of(body.steps, std::array{shunt_scalar{.integer = rounds}});
  };
  EXPECT_NEAR(cost_for(50'000).flops / cost_for(500).flops, 100, 1);
  EXPECT_GE(cost_for(500).flops, 500 * info_of(SHUNT_OP_EXP).flops);
  EXPECT_FALSE(cost_for(500).is_a_guess);
}

}  // namespace
}  // namespace shunt::test
