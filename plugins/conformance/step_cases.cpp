// Each opcode in each type, on the numbers where implementations go wrong and on ordinary ones.
#include "core/program/opcodes.hpp"
#include "plugins/conformance/program.hpp"

namespace shunt::conformance {
namespace {

using Step = Program::Step;
using Values = std::vector<shunt_scalar>;

// Room for every pair of awkward numbers, and as many ordinary ones again.
constexpr Sizes step_sizes{31, 29, 1};

Values awkward_values(DType dtype) {
  Values values;
  if (is_floating(dtype)) {
    for (const double x : {0.0,  -0.0, 1.0,   -1.0, 0.5,    -0.5, 1.5,  2.0,      -2.5,      3.0,
                           -7.0, 0.1,  33.25, 1e-4, -1e-10, 1e6,  1e10, infinity, -infinity, double{NAN}})
      values.push_back({.real = x});
    return values;
  }
  for (const int64_t x : {0, 1, -1, 2, -2, 3, 7, -7, 31, 32, 33, 63, 64, 100, -1000})
    values.push_back({.integer = wrapped(dtype, x)});
  for (const int64_t x : {lowest_of(dtype), lowest_of(dtype) + 1, highest_of(dtype)})
    values.push_back({.integer = x});
  return values;
}

/// The ends of each type's range, and ties that rounding twice would get wrong.
Values values_to_cast(DType dtype) {
  Values values = awkward_values(dtype);
  if (!is_floating(dtype)) {
    for (const int64_t x :
         {int64_t{128}, int64_t{255}, int64_t{256}, int64_t{-129}, int64_t{32768}, (int64_t{1} << 24) + 1,
          int64_t{1} << 32, (int64_t{1} << 60) + (int64_t{1} << 36) + 1})
      values.push_back({.integer = wrapped(dtype, x)});
    return values;
  }
  for (const double x : {127.5,
                         128.0,
                         128.5,
                         129.0,
                         255.5,
                         256.0,
                         32767.5,
                         32768.0,
                         65519.0,
                         65520.0,
                         0x1p31,
                         0x1p31 - 128,
                         0x1p63,
                         1e300,
                         1e-6,
                         1 + 0x1p-8,
                         1 + 0x1p-11,
                         1 + 0x3p-11,
                         1 + 0x1p-8 + 0x1p-40,
                         1 + 0x1p-11 + 0x1p-40})
    values.insert(values.end(), {{.real = x}, {.real = -x}});
  return values;
}

/// Operands 0 and 1 go through every pair of the values first.
Step operand(Program& program, DType dtype, int number, const Values& values) {
  const Step step = program.input(dtype);
  Dice& dice = program.call().dice;
  const auto count = static_cast<int64_t>(values.size());
  program.set_input([&](int64_t index) -> shunt_scalar {
    if (number < 2 && index < std::min<int64_t>(count * count, 400))
      return values[number == 0 ? index % count : index / count];
    if (is_floating(dtype)) return {.real = dice.real() * (index % 2 == 0 ? 1 : 12)};
    return {.integer = wrapped(dtype, static_cast<int64_t>(dice.bits()) >> dice.below(64))};
  });
  return step;
}

int operand_count(shunt_opcode opcode) {
  if (opcode == SHUNT_OP_FMA) return 3;
  const bool is_unary = opcode == SHUNT_OP_NEGATIVE || opcode == SHUNT_OP_ABS || opcode == SHUNT_OP_LGAMMA ||
                        opcode >= SHUNT_OP_ERFC || (opcode >= SHUNT_OP_EXP && opcode <= SHUNT_OP_ROUND);
  return is_unary ? 1 : 2;
}

Accuracy accuracy_of(shunt_opcode opcode) {
  switch (opcode) {
    case SHUNT_OP_SQRT: return {};
    case SHUNT_OP_FLOOR_DIVIDE: return {2};
    case SHUNT_OP_ATAN2:
    case SHUNT_OP_HYPOT: return {8};
    case SHUNT_OP_ERF:
    case SHUNT_OP_ERFC:
    case SHUNT_OP_TGAMMA:
    case SHUNT_OP_POW: return {16};
    case SHUNT_OP_LGAMMA:
    case SHUNT_OP_NORMAL: return {16, 1};
    default: return {opcode >= SHUNT_OP_EXP && opcode <= SHUNT_OP_ATANH ? 8.0 : 0.0};
  }
}

std::vector<DType> types_of(shunt_opcode opcode) {
  if (opcode == SHUNT_OP_MULTIPLY_HIGH) return {int64};
  switch (info_of(opcode).rule) {
    case TypeRule::structural: return {};
    case TypeRule::floating: return {float32, float64};
    case TypeRule::integer: return {int32, int64};
    case TypeRule::bitwise: return {int32, int64, boolean};
    case TypeRule::numeric: return {float32, float64, int32, int64};
    default: return {float32, float64, int32, int64, boolean};
  }
}

Trial arithmetic(const Setup& setup, shunt_opcode opcode, DType dtype) {
  Program program(setup, {setup.sizes.m * setup.sizes.n});
  std::array operands{Program::none, Program::none, Program::none};
  for (int i = 0; i < operand_count(opcode); ++i)
    operands[i] = operand(program, dtype, i, awkward_values(dtype));
  // No library promises anything between the poles.
  if (opcode == SHUNT_OP_LGAMMA || opcode == SHUNT_OP_TGAMMA)
    operands[0] = program.apply(SHUNT_OP_ABS, operands[0]);
  const DType result = info_of(opcode).rule == TypeRule::comparison ? boolean : dtype;
  program.add(opcode, result, operands[0], operands[1], operands[2]);
  return std::move(program).store(accuracy_of(opcode));
}

Trial conversion(const Setup& setup, DType from, DType to) {
  Program program(setup, {setup.sizes.m * setup.sizes.n});
  program.add(SHUNT_OP_CAST, to, operand(program, from, 0, values_to_cast(from)));
  return std::move(program).store();
}

// shunt goes by way of float32 for the other conversions of the 16-bit types.
bool is_ever_cast(DType from, DType to) {
  if (is_short(from)) return to == float32;
  return from != to && (!is_short(to) || is_floating(from));
}

Trial selection(const Setup& setup, DType dtype) {
  Program program(setup, {setup.sizes.m * setup.sizes.n});
  const Step first = program.input(boolean);
  const Step second = program.input(boolean);
  const Step x = operand(program, dtype, 0, awkward_values(dtype));
  const Step y = operand(program, dtype, 1, awkward_values(dtype));
  const Step scalar = program.scalar(dtype, dtype == boolean ? 1 : (dtype == uint8 ? 200 : -100.3));
  program.add(SHUNT_OP_WHERE, dtype, first, x, program.add(SHUNT_OP_WHERE, dtype, second, y, scalar));
  return std::move(program).store();
}

Trial gathering(const Setup& setup, DType dtype) {
  const auto [m, n, k] = setup.sizes;
  constexpr int64_t length = 53;
  Program program(setup, {m, n});
  const Step position = program.input(int64);
  program.set_input([&](int64_t) { return shunt_scalar{.integer = program.call().dice.below(length)}; });
  const Step varying = program.add(SHUNT_OP_GATHER, dtype, position, program.table(dtype, length));
  const Step last =
      program.add(SHUNT_OP_GATHER, dtype, program.scalar(int64, length - 1), program.table(dtype, length));
  program.add(SHUNT_OP_WHERE, dtype, program.input(boolean), varying, last);
  return std::move(program).store();
}

Trial drawing(const Setup& setup, shunt_opcode opcode, DType dtype) {
  Program program(setup, {setup.sizes.m * setup.sizes.n});
  const Step element = program.counter({1}, (int64_t{1} << 32) - 100);
  const Step draw = program.scalar(int64, 0x3p32 + 5);
  program.add(opcode, dtype, element, draw, program.scalar(int64, -0x1234567891234p0));
  return std::move(program).store(accuracy_of(opcode));
}

}  // namespace

void add_step_cases(Computations& cases) {
  const auto add = [&](DType dtype, const std::string& name, const std::function<Trial(const Setup&)>& make,
                       Depth depth = Depth::full) {
    cases.push_back({SHUNT_OPERATION_FUSED, dtype, name, step_sizes, Layout::dense, make, depth});
  };
  for (shunt_opcode opcode = 0; opcode <= SHUNT_OP_TGAMMA; ++opcode) {
    for (const DType dtype : types_of(opcode)) {
      add(
          dtype, info_of(opcode).name, [=](const Setup& setup) { return arithmetic(setup, opcode, dtype); },
          opcode == SHUNT_OP_EXP ? Depth::first_type : Depth::full);
    }
  }
  for (const DType dtype : program_types) {
    add(dtype, "where", [=](const Setup& setup) { return selection(setup, dtype); });
    add(dtype, "gather", [=](const Setup& setup) { return gathering(setup, dtype); });
    for (const DType to : program_types) {
      if (!is_ever_cast(dtype, to)) continue;
      add(dtype, std::string("cast to ") + shunt::name_of(to),
          [=](const Setup& setup) { return conversion(setup, dtype, to); });
    }
  }
  for (const DType dtype : {float32, float64}) {
    for (const shunt_opcode opcode : {SHUNT_OP_UNIFORM, SHUNT_OP_NORMAL})
      add(dtype, info_of(opcode).name, [=](const Setup& setup) { return drawing(setup, opcode, dtype); });
  }
  add(int64, "random_bits", [](const Setup& setup) { return drawing(setup, SHUNT_OP_RANDOM_BITS, int64); });
}

}  // namespace shunt::conformance
