#include <fmt/core.h>

#include <shunt/error.hpp>
#include <shunt/random.hpp>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/ranges.hpp"
#include "frontends/array/tracing/formula.hpp"

uint64_t shunt::detail::tick() {
  static std::atomic<uint64_t> ticks = 0;
  return ++ticks;
}

namespace shunt::random {
namespace {

NodePtr word(uint64_t bits) { return expression::whole_number(int64, static_cast<int64_t>(bits)).node; }

/// The operands of a draw: the element, the draw and the seed.
struct Source {
  [[nodiscard]] Array draw(shunt_opcode opcode, DType dtype) const {
    return wrap(expression::make(dtype, shape, node_kind::Elementwise{opcode}, operands));
  }

  Shape shape;
  Inputs operands;
};

Source for_an_array(std::string_view name, Generator& generator, const Shape& shape) {
  check_shape(name, shape);
  if (shape.empty() && Trace::innermost() != nullptr) {
    throw Error(
        fmt::format("{0}: all elements of the map would share this number. Write generator.{0}(...)", name));
  }
  return {shape,
          {expression::positions({element_count(shape)}, {{1}}).node, word(generator.advance()),
           word(generator.seed())}};
}

constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;

// The finaliser of Steele, Lea and Flood's SplitMix64.
uint64_t scrambled(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

// Outside loops, a lambda draws what an array would. In one, the rounds number the draws, under a seed that
// is this call's own. So no round waits for another.
Source for_a_lambda(Trace& trace, Formula& formula, Generator& generator) {
  Tracer& tracer = trace.tracer();
  const NodePtr element = unwrap(formula.stand_in(trace.position(dense_strides(trace.shape())))).node;
  std::optional<StepId> number;
  for (const StepId loop : trace.rounds()) {
    const StepId round = tracer.cast(loop, int64);
    number = number ? tracer.apply(SHUNT_OP_ADD,
                                   tracer.apply(SHUNT_OP_MULTIPLY, *number,
                                                trace.integer(static_cast<int64_t>(golden_ratio))),
                                   round)
                    : round;
  }
  const uint64_t draw = trace.takes_a_draw() ? generator.advance() : 0;
  if (!number) return {{}, {element, word(draw), word(generator.seed())}};
  const uint64_t seed = scrambled(scrambled(generator.seed()) + (golden_ratio * (draw + 1)));
  return {{}, {element, unwrap(formula.stand_in(*number)).node, word(seed)}};
}

void require_floating(shunt_opcode distribution, DType dtype) {
  if (is_floating(dtype)) return;
  throw Error(
      fmt::format("{}: needs a floating-point type, but got {}", info_of(distribution).name, name_of(dtype)));
}

Array reals_from(const Source& source, shunt_opcode distribution, DType dtype) {
  const Array drawn = source.draw(distribution, working_type_of(dtype));
  if (!is_short(dtype) || distribution != SHUNT_OP_UNIFORM) return astype(drawn, dtype);
  // Rounding to nearest would reach 1.
  const float steps = dtype == float16 ? 0x1p11F : 0x1p8F;
  return astype(floor(drawn * steps) * (1 / steps), dtype);
}

Array reals(shunt_opcode distribution, Generator& generator, const Shape& shape, DType dtype) {
  require_floating(distribution, dtype);
  return reals_from(for_an_array(info_of(distribution).name, generator, shape), distribution, dtype);
}

Traced traced_real(shunt_opcode distribution, Generator& generator, DType dtype) {
  Trace& trace = Trace::current(fmt::format("Generator::{}", info_of(distribution).name));
  require_floating(distribution, dtype);
  Formula formula(trace);
  return trace.hold(
      formula.steps_for(reals_from(for_a_lambda(trace, formula, generator), distribution, dtype)));
}

Expression count_between(int64_t low, int64_t high) {
  if (low >= high)
    throw Error(fmt::format("integers: there is none from {} up to, but without, {}", low, high));
  return {word(static_cast<uint64_t>(high) - static_cast<uint64_t>(low)), {}};
}

Array integers_from(const Source& source, const Argument& low, const Expression& count) {
  const NodePtr bits = unwrap(source.draw(SHUNT_OP_RANDOM_BITS, int64)).node;
  return add(wrap(expression::make(int64, source.shape, node_kind::Elementwise{SHUNT_OP_MULTIPLY_HIGH},
                                   {bits, count.node})),
             low);
}

}  // namespace

Array uniform(Generator& generator, const Shape& shape, DType dtype) {
  return reals(SHUNT_OP_UNIFORM, generator, shape, dtype);
}
Array normal(Generator& generator, const Shape& shape, DType dtype) {
  return reals(SHUNT_OP_NORMAL, generator, shape, dtype);
}

Array integers(Generator& generator, int64_t low, int64_t high, const Shape& shape, DType dtype) {
  if (!is_integer(dtype))
    throw Error(fmt::format("integers: needs an integer type, but got {}", name_of(dtype)));
  const Expression count = count_between(low, high);
  for (const int64_t end : {low, high - 1}) ArrayAccess::value_as("integers", end, dtype);  // it must fit
  return astype(integers_from(for_an_array("integers", generator, shape), low, count), dtype);
}

uint64_t Generator::advance() {
  const std::optional<uint64_t> stand_in = Trace::stand_in_draw(made_);
  return stand_in ? *stand_in : draws_++;
}

Traced Generator::uniform(DType dtype) { return traced_real(SHUNT_OP_UNIFORM, *this, dtype); }
Traced Generator::normal(DType dtype) { return traced_real(SHUNT_OP_NORMAL, *this, dtype); }

Traced Generator::integers(const TracedArgument& low, const TracedArgument& high) {
  Trace& trace = Trace::current("Generator::integers");
  Formula formula(trace);
  const Array first = formula.stand_in(trace.integer_of("integers", low));
  const std::optional<int64_t> known_low = Trace::integer_in(low);
  const std::optional<int64_t> known_high = Trace::integer_in(high);
  const bool is_known = known_low && known_high;
  const Expression count =
      is_known
          ? count_between(*known_low, *known_high)
          : within(unwrap(formula.stand_in(trace.integer_of("integers", high)) - first - 1), 0, INT64_MAX,
                   [](int64_t found) {
                     return fmt::format("integers: there is none to draw, since high - low is {}", found + 1);
                   });
  const Source source = for_a_lambda(trace, formula, *this);
  const StepId drawn =
      formula.steps_for(integers_from(source, first, is_known ? count : unwrap(wrap(count) + 1)));
  if (is_known && *known_low >= 0) trace.tracer().promise(drawn, *known_high);
  return trace.hold(drawn);
}

}  // namespace shunt::random
