// Many small linear systems.
#pragma once

#include "core/expressions/calls.hpp"
#include "core/operations/matrix_program.hpp"

namespace shunt {

// Gauss's elimination with LAPACK's choice of pivots, on the matrix with its right-hand sides beside it.
inline std::shared_ptr<const Kernel> lower_solve(const Kernel& solve) {
  const int64_t n = solve.extents[1];
  const int64_t sides = solve.extents[solve.inputs[1].axes[1]];
  const int64_t width = n + sides;
  MatrixProgram code(solve);
  const Term m = code.array(n * width);
  const Term x = code.array(sides * n);
  const auto at = [&](Term row, Term column) { return (row * width) + column; };
  code.loop(code.index(n), [&](Term i) {
    code.loop(code.index(n), [&](Term j) { m.set(at(i, j), code.read(0, i, j)); });
    code.loop(code.index(sides), [&](Term side) { m.set(at(i, side + n), code.read(1, side, i)); });
  });
  code.loop(code.index(n), [&](Term p) {
    const Term largest = code.variable(m[at(p, p)].through(SHUNT_OP_ABS));
    const Term its_row = code.variable(p);
    code.loop(p + 1, n, [&](Term i) {
      const Term size = m[at(i, p)].through(SHUNT_OP_ABS);
      its_row.set(code.where(size > *largest, i, *its_row));
      largest.set(size.with(SHUNT_OP_MAXIMUM, *largest));
    });
    // What has overflowed into NaN goes on, as it does in LAPACK.
    code.require_positive((*largest).as(boolean).as(solve.dtype), p);
    code.loop(p, width, [&](Term j) {
      const Term lower = m[at(*its_row, j)];
      m.set(at(*its_row, j), m[at(p, j)]);
      m.set(at(p, j), lower);
    });
    code.loop(p + 1, n, [&](Term i) {
      const Term factor = m[at(i, p)] / m[at(p, p)];
      code.loop(p + 1, width, [&](Term j) { m.set(at(i, j), m[at(i, j)] - (factor * m[at(p, j)])); });
    });
  });
  code.loop(code.index(sides), [&](Term side) {
    code.loop(code.index(n), [&](Term done) {
      const Term i = code.index(n - 1) - done;
      const Term rest = code.variable(m[at(i, side + n)]);
      code.loop(i + 1, n, [&](Term j) { rest.set(*rest - (m[at(i, j)] * x[(side * n) + j])); });
      x.set((side * n) + i, *rest / m[at(i, i)]);
    });
  });
  return std::move(code).finish({x.id});
}

inline constexpr Operation solve_batched_operation{.name = SHUNT_OPERATION_SOLVE_BATCHED,
                                                   .kind = Operation::Kind::array,
                                                   .rate = Operation::Rate::of_programs,
                                                   .work = lowered_work,
                                                   .lower = lower_solve,
                                                   .needs_real_inputs = true};

namespace expression {

/// Evaluating it throws the complaint if a matrix has no answer.
inline Expression solve_batched(const Expression& a, const Expression& b, const MatrixComplaint& complaint) {
  enum : size_t { count, rows, columns, sides, one };
  CallBuilder call(solve_batched_operation, a.dtype(), {a.shape[0], a.shape[1], a.shape[2], b.shape[1], 1});
  call.add_input(a, {count, rows, columns});
  call.add_input(b, {count, sides, columns});
  call.add_output(a.dtype(), {count, sides, columns});
  call.add_info(one, complaint);
  return std::move(call).finish().front();
}

}  // namespace expression

}  // namespace shunt
