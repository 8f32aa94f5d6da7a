#include <fmt/core.h>

#include <shunt/error.hpp>
#include <shunt/random.hpp>

#include "core/dtype.hpp"
#include "core/opcodes.hpp"
#include "core/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt::random {
namespace {

/// In the working type.
Array draw(shunt_opcode distribution, Generator& generator, const Shape& shape, DType dtype) {
  const char* name = info_of(distribution).name;
  check_shape(name, shape);
  if (!is_floating(dtype))
    throw Error(fmt::format("{}: needs a floating-point type, but got {}", name, name_of(dtype)));
  const auto word = [](uint64_t bits) {
    return expression::whole_number(int64, static_cast<int64_t>(bits)).node;
  };
  const NodePtr element = expression::positions({element_count(shape)}, {{1}}).node;
  return wrap(expression::make(working_type_of(dtype), shape, recipe::Elementwise{distribution},
                               {element, word(generator.advance()), word(generator.seed())}));
}

}  // namespace

Array uniform(Generator& generator, const Shape& shape, DType dtype) {
  Array fractions = draw(SHUNT_OP_UNIFORM, generator, shape, dtype);
  if (!is_short(dtype)) return fractions;
  // Rounding to nearest would reach 1.
  const float steps = dtype == float16 ? 0x1p11F : 0x1p8F;
  return astype(floor(fractions * steps) * (1 / steps), dtype);
}

Array normal(Generator& generator, const Shape& shape, DType dtype) {
  return astype(draw(SHUNT_OP_NORMAL, generator, shape, dtype), dtype);
}

}  // namespace shunt::random
