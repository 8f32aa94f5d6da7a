// Eigenvalues and eigenvectors of many small symmetric matrices. No backend has it, so each runs its
// lowering.
#pragma once

#include "core/expressions/calls.hpp"
#include "core/operations/jacobi.hpp"

namespace shunt {

/// Each rotation clears one element, until none is left that matters beside its two on the diagonal.
class EighProgram : JacobiProgram {
 public:
  explicit EighProgram(const Kernel& eigh) : JacobiProgram(eigh) {}

  std::shared_ptr<const Kernel> finish() && {
    for_each([&](Term i) { code.loop(i + 1, [&](Term j) { set_both(i, j, code.read(0, i, j)); }); });
    // The error is squared in each sweep, so even hard matrices need fewer than half as many.
    constexpr int64_t most_sweeps = 24;
    sweep(most_sweeps, [&](Term p, Term q) {
      const auto root_of = [&](Term i) { return a[at(i, i)].through(SHUNT_OP_ABS).through(SHUNT_OP_SQRT); };
      const Term matters = a[at(p, q)].through(SHUNT_OP_ABS) * precision() > root_of(p) * root_of(q);
      code.when(matters, [&] { clear(p, q); });
      return matters;
    });
    // The vectors go where the matrix was.
    const Term diagonal = code.array(n);
    const Term values = code.array(n);
    for_each([&](Term i) { diagonal.set(i, a[at(i, i)]); });
    for_each([&](Term i) {
      const Term place = place_among(diagonal, i);
      values.set(place, diagonal[i]);
      for_each([&](Term k) { a.set(at(place, k), v_[at(i, k)]); });
    });
    return std::move(code).finish({a.id, values.id});
  }

 private:
  void set_both(Term i, Term j, Term value) const {
    a.set(at(i, j), value);
    a.set(at(j, i), value);
  }

  void clear(Term p, Term q) {
    const Term pp = a[at(p, p)];
    const Term qq = a[at(q, q)];
    const Term pq = a[at(p, q)];
    const JacobiRotation rotation(pp, pq, qq);
    for_each([&](Term k) {
      const auto [ap, aq] = rotation(a[at(p, k)], a[at(q, k)]);
      set_both(p, k, ap);
      set_both(q, k, aq);
      turn(v_, at(p, k), at(q, k), rotation);
    });
    a.set(at(p, p), pp - (rotation.tangent * pq));
    a.set(at(q, q), qq + (rotation.tangent * pq));
    set_both(p, q, code.zero());
  }

  Term v_ = identity();  ///< a vector in each row
};

inline constexpr Operation eigh_batched_operation{
    .name = "eigh_batched",
    .kind = Operation::Kind::array,
    .rate = Operation::Rate::of_programs,
    .work = lowered_work,
    .lower = [](const Kernel& eigh) { return EighProgram(eigh).finish(); },
    .has_many_answers = true,
    .needs_real_inputs = true};

namespace expression {

/// Reads the lower triangles of a[count][n][n], which are finite and of moderate size. Gives the vectors, one
/// in each row, and the values in rising order.
inline std::vector<Expression> eigh_batched(const Expression& a) {
  enum : size_t { count, rows, columns };
  CallBuilder call(eigh_batched_operation, a.dtype(), a.shape);
  call.add_input(a, {count, rows, columns});
  call.add_output(a.dtype(), {count, rows, columns});
  call.add_output(a.dtype(), {count, rows});
  return std::move(call).finish();
}

}  // namespace expression

}  // namespace shunt
