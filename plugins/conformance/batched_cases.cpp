// solve_batched and cholesky_batched: k matrices of order m, with n right-hand sides each.
#include <fmt/core.h>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/hard_matrices.hpp"

namespace shunt::conformance {
namespace {

Matrix member_of(const Operand& batch, const Elements& elements, int64_t index) {
  return {batch.extent(1), batch.extent(2),
          [&](int64_t i, int64_t j) { return elements.number(batch.place(index, i, j)); }};
}

void verify_member(const Call& call, int64_t index, Judge& judge) {
  const Operand& output = call.outputs[0];
  const Matrix a = member_of(call.inputs[0], call.inputs[0].before, index);
  const Matrix found = member_of(output, output.after, index);
  const double epsilons = 30 * static_cast<double>(std::max<int64_t>(a.rows(), 4));
  if (call.inputs.size() == 2) {
    const Matrix x = found.transformed('T');
    const Matrix b = member_of(call.inputs[1], call.inputs[1].before, index).transformed('T');
    return judge.bound("a x - b", output.dtype(), ((a * x) - b).norm(), epsilons, a.norm() * x.norm());
  }
  judge.bound("the upper triangle", output.dtype(), (found - found.triangle('L')).norm(), 0, 1);
  judge.bound("l l' - a", output.dtype(), ((found * found.transformed('T')) - a).norm(), epsilons, a.norm());
}

/// Symmetric and positive definite, or for a solve with its rows moved on by one, so that it needs pivots.
void fill_member(Operand& a, int64_t index, bool is_solve, Hardness hardness, Dice& dice) {
  const int64_t order = a.extent(1);
  const bool is_hard = hardness != Hardness::none;
  const Matrix values = is_hard ? HardMatrices(hardness, a.dtype(), dice).hermitian(order)
                                : Matrix::random(order, order, a.dtype(), dice).mirrored('L', 'T');
  for (int64_t i = 0; i < order; ++i) {
    for (int64_t j = 0; j < order; ++j) {
      a.before.set_number(a.place(index, is_solve ? (i + 1) % order : i, j),
                          values(i, j) + (i == j && !is_hard ? static_cast<double>(order + 1) : 0));
    }
  }
}

Trial batch_of(const char* operation, DType dtype, bool has_a_bad_one, Hardness hardness,
               const Setup& setup) {
  const auto [order, sides, count] = setup.sizes;
  const bool is_solve = std::string_view(operation) == SHUNT_OPERATION_SOLVE_BATCHED;
  Call made(operation, setup);
  Operand& a = made.add(Role::input, dtype, {count, order, order}, Order::rows);
  for (int64_t index = 0; index < count; ++index) fill_member(a, index, is_solve, hardness, made.dice);
  for (int64_t i = 0; i < order && has_a_bad_one; ++i) {
    a.before.set_number(a.place(count / 2, i, order / 2), 0);
    if (!is_solve) a.before.set_number(a.place(count / 2, order / 2, i), 0);
  }
  if (is_solve) made.add(Role::input, dtype, {count, sides, order}, Order::rows).fill(made.dice);
  made.add(Role::output, dtype, {count, is_solve ? sides : order, order}, Order::contiguous);
  made.add(Role::output, int64, {1}, Order::contiguous);
  const int64_t right_info = has_a_bad_one ? (order * (count / 2)) + (order / 2) + 1 : 0;
  return {std::move(made), [right_info](const Call& call, Judge& judge) {
            const int64_t info = call.outputs[1].after.scalar(call.outputs[1].tensor.offset).integer;
            if (info != right_info)
              throw Fault(fmt::format("wrong result: `info` is {}, and should be {}", info, right_info));
            for (int64_t index = 0; info == 0 && index < call.inputs[0].extent(0); ++index)
              verify_member(call, index, judge);
          }};
}

}  // namespace

void add_batched_cases(Computations& cases) {
  for (const char* operation : {SHUNT_OPERATION_SOLVE_BATCHED, SHUNT_OPERATION_CHOLESKY_BATCHED}) {
    for (const DType dtype : {float32, float64}) {
      const auto add = [&](Sizes sizes, Layout layout, Depth depth, bool has_a_bad_one = false) {
        cases.push_back({operation, dtype, has_a_bad_one ? "no answer" : "", sizes, layout,
                         [=](const Setup& setup) {
                           return batch_of(operation, dtype, has_a_bad_one, Hardness::none, setup);
                         },
                         depth});
      };
      add({5, 3, 37}, Layout::strided, Depth::first_type);
      add({1, 1, 1}, Layout::dense, Depth::full);
      add({16, 1, 64}, Layout::flush, Depth::full);
      add({5, 3, 37}, Layout::dense, Depth::full, true);
      for (const NamedHardness& each : hardnesses) {
        cases.push_back({operation, dtype, each.name, {16, 2, 3}, Layout::dense, [=](const Setup& setup) {
                           return batch_of(operation, dtype, false, each.hardness, setup);
                         }});
      }
    }
  }
}

}  // namespace shunt::conformance
