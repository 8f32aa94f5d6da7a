// Eigenvalues and eigenvectors of many small symmetric matrices. No backend has it, so each runs its
// lowering.
#pragma once

#include "core/expressions/calls.hpp"
#include "core/operations/matrix_program.hpp"

namespace shunt {

/// Jacobi's method: each rotation clears one element, until none is left that matters beside its two on the
/// diagonal.
class JacobiProgram {
 public:
  explicit JacobiProgram(const Kernel& eigh) : n_(eigh.extents[1]), dtype_(eigh.dtype), code_(eigh) {}

  std::shared_ptr<const Kernel> finish() && {
    for_each([&](Term i) {
      code_.loop(i + 1, [&](Term j) { set_both(i, j, code_.read(0, i, j)); });
      v_.set(at(i, i), code_.zero().like(1));
    });
    // The error is squared in each sweep, so even hard matrices need fewer than half as many.
    constexpr int64_t most_sweeps = 24;
    code_.repeat(most_sweeps, [&] { return sweep(); });
    // The vectors go where the matrix was.
    const Term diagonal = code_.array(n_);
    const Term values = code_.array(n_);
    for_each([&](Term i) { diagonal.set(i, a_[at(i, i)]); });
    for_each([&](Term i) {
      const Term place = code_.variable(code_.index(0));
      for_each([&](Term j) {
        const Term is_before = code_.where(i > j, (diagonal[j] > diagonal[i]).with(SHUNT_OP_XOR, (i > j)),
                                           diagonal[i] > diagonal[j]);
        place.set(*place + is_before.as(int32));
      });
      values.set(*place, diagonal[i]);
      for_each([&](Term k) { a_.set(at(*place, k), v_[at(i, k)]); });
    });
    return std::move(code_).finish({a_.id, values.id});
  }

 private:
  void for_each(const std::function<void(Term index)>& round) { code_.loop(code_.index(n_), round); }
  [[nodiscard]] Term at(Term row, Term column) const { return (row * n_) + column; }
  void set_both(Term i, Term j, Term value) const {
    a_.set(at(i, j), value);
    a_.set(at(j, i), value);
  }

  /// Gives whether it has rotated anything.
  Term sweep() {
    // Its inverse is half a unit in the last place.
    const Term root = code_.zero().like(dtype_ == float64 ? 1 << 26 : 1 << 12);
    const Term precision = root * root * (dtype_ == float64 ? 2 : 1);
    const Term rotations = code_.variable(code_.index(0));
    for_each([&](Term p) {
      code_.loop(p + 1, n_, [&](Term q) {
        const auto root_of = [&](Term i) {
          return a_[at(i, i)].through(SHUNT_OP_ABS).through(SHUNT_OP_SQRT);
        };
        code_.when(a_[at(p, q)].through(SHUNT_OP_ABS) * precision > root_of(p) * root_of(q), [&] {
          rotate(p, q);
          rotations.set(*rotations + 1);
        });
      });
    });
    return *rotations > code_.index(0);
  }

  // By the smaller of the two angles that would do, and as corrections to the old values, which rounds least.
  void rotate(Term p, Term q) {
    const Term one = code_.zero().like(1);
    const Term pp = a_[at(p, p)];
    const Term qq = a_[at(q, q)];
    const Term pq = a_[at(p, q)];
    const Term cotangent = (qq - pp) / (pq * 2);
    const Term tangent = one.with(SHUNT_OP_COPYSIGN, cotangent) /
                         (cotangent.through(SHUNT_OP_ABS) + cotangent.with(SHUNT_OP_HYPOT, one));
    const Term cosine = one / ((tangent * tangent) + one).through(SHUNT_OP_SQRT);
    const Term sine = tangent * cosine;
    const Term half_tangent = sine / (one + cosine);
    const auto turned = [&](Term x, Term y) {
      return std::pair(x - (sine * (y + (half_tangent * x))), y + (sine * (x - (half_tangent * y))));
    };
    for_each([&](Term k) {
      const auto [ap, aq] = turned(a_[at(p, k)], a_[at(q, k)]);
      set_both(p, k, ap);
      set_both(q, k, aq);
      const auto [vp, vq] = turned(v_[at(p, k)], v_[at(q, k)]);
      v_.set(at(p, k), vp);
      v_.set(at(q, k), vq);
    });
    a_.set(at(p, p), pp - (tangent * pq));
    a_.set(at(q, q), qq + (tangent * pq));
    set_both(p, q, code_.zero());
  }

  int64_t n_;
  DType dtype_;
  MatrixProgram code_;
  Term a_ = code_.array(n_ * n_);
  Term v_ = code_.array(n_ * n_);  ///< a vector in each row
};

inline constexpr Operation eigh_batched_operation{
    .name = "eigh_batched",
    .kind = Operation::Kind::array,
    .rate = Operation::Rate::of_programs,
    .work = lowered_work,
    .lower = [](const Kernel& eigh) { return JacobiProgram(eigh).finish(); },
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
