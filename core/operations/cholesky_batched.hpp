// Cholesky factors of many small matrices.
#pragma once

#include "core/expressions/calls.hpp"
#include "core/operations/matrix_program.hpp"

namespace shunt {

inline std::shared_ptr<const Kernel> lower_cholesky(const Kernel& cholesky) {
  const int64_t n = cholesky.extents[1];
  MatrixProgram code(cholesky);
  const Term l = code.array(n * n);
  const auto rest_of = [&](Term i, Term j) {
    const Term rest = code.variable(code.read(0, i, j));
    code.loop(j, [&](Term k) { rest.set(*rest - (l[(i * n) + k] * l[(j * n) + k])); });
    return *rest;
  };
  code.loop(code.index(n), [&](Term j) {
    const Term square = rest_of(j, j);
    code.require_positive(square, j);
    const Term diagonal = square.through(SHUNT_OP_SQRT);
    l.set((j * n) + j, diagonal);
    code.loop(j + 1, n, [&](Term i) { l.set((i * n) + j, rest_of(i, j) / diagonal); });
  });
  return std::move(code).finish({l.id});
}

inline constexpr Operation cholesky_batched_operation{.name = SHUNT_OPERATION_CHOLESKY_BATCHED,
                                                      .kind = Operation::Kind::array,
                                                      .rate = Operation::Rate::of_programs,
                                                      .work = lowered_work,
                                                      .lower = lower_cholesky,
                                                      .needs_real_inputs = true};

namespace expression {

/// Evaluating it throws the complaint if a matrix has no answer.
inline Expression cholesky_batched(const Expression& a, const MatrixComplaint& complaint) {
  enum : size_t { count, rows, columns, one };
  CallBuilder call(cholesky_batched_operation, a.dtype(), {a.shape[0], a.shape[1], a.shape[2], 1});
  call.add_input(a, {count, rows, columns});
  call.add_output(a.dtype(), {count, rows, columns});
  call.add_info(one, complaint);
  return std::move(call).finish().front();
}

}  // namespace expression

}  // namespace shunt
