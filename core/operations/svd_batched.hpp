// Singular values and vectors of many small square matrices. No backend has it, so each runs its lowering.
#pragma once

#include "core/expressions/calls.hpp"
#include "core/operations/jacobi.hpp"

namespace shunt {

/// Rotates the matrix's columns until they are orthogonal. Rotations from both sides would lose the small
/// values of a matrix whose rows or columns differ much in size, which LAPACK often keeps.
class SvdProgram : JacobiProgram {
 public:
  explicit SvdProgram(const Kernel& svd) : JacobiProgram(svd) {}

  std::shared_ptr<const Kernel> finish() && {
    for_each([&](Term i) {
      for_each([&](Term k) {
        a.set(at(i, k), code.read(0, k, i));
        const Term size = a[at(i, k)].through(SHUNT_OP_ABS);
        const Term is_the_first = (*smallest_ > code.zero()).with(SHUNT_OP_XOR, size > code.zero());
        smallest_.set(code.where(is_the_first, size + *smallest_, size.with(SHUNT_OP_MINIMUM, *smallest_)));
      });
      lengths_.set(i, length_of(a, i));
    });
    // Six or so are usual. Rows of very different sizes take some more.
    constexpr int64_t most_sweeps = 32;
    sweep(most_sweeps, [&](Term p, Term q) { return make_orthogonal(p, q); });
    const Term keys = code.array(n);
    for_each([&](Term i) { keys.set(i, code.zero() - lengths_[i]); });
    // The right vectors go where the matrix was, and the left ones where the right were.
    const Term values = code.array(n);
    const Term u = code.array(n * n);
    for_each([&](Term i) {
      const Term place = place_among(keys, i);
      values.set(place, lengths_[i]);
      for_each([&](Term k) { u.set(at(place, k), a[at(i, k)] / or_one(lengths_[i])); });
    });
    for_each([&](Term i) {
      const Term place = place_among(keys, i);
      for_each([&](Term k) { a.set(at(place, k), v_[at(i, k)]); });
    });
    for_each([&](Term i) {
      complete(u, values, i);
      for_each([&](Term k) { v_.set(at(k, i), u[at(i, k)]); });
    });
    return std::move(code).finish({v_.id, values.id, a.id});
  }

 private:
  Term or_one(Term length) { return code.where(length > code.zero(), length, length.like(1)); }

  Term sum(const std::function<Term(Term index)>& term) {
    const Term total = code.variable(code.zero());
    for_each([&](Term k) { total.set(*total + term(k)); });
    return *total;
  }

  /// Of a row, whose squares could vanish.
  Term length_of(Term matrix, Term i) {
    const Term scale = or_one(sum([&](Term k) { return matrix[at(i, k)].through(SHUNT_OP_ABS); }));
    const Term squares = sum([&](Term k) {
      const Term scaled = matrix[at(i, k)] / scale;
      return scaled * scaled;
    });
    return scale * squares.through(SHUNT_OP_SQRT);
  }

  Term make_orthogonal(Term p, Term q) {
    const Term first = or_one(lengths_[p]);
    const Term second = or_one(lengths_[q]);
    const Term cosine = sum([&](Term k) { return (a[at(p, k)] / first) * (a[at(q, k)] / second); });
    // What rounding leaves of a dependent column would go on shrinking in each sweep, until it underflowed.
    const Term is_left = first.with(SHUNT_OP_MINIMUM, second) * precision() > *smallest_;
    const Term matters =
        is_left.with(SHUNT_OP_AND, cosine.through(SHUNT_OP_ABS) * precision() > cosine.like(n + 2));
    code.when(matters, [&] {
      const JacobiRotation rotation(first / second, cosine, second / first);
      for_each([&](Term k) {
        turn(a, at(p, k), at(q, k), rotation);
        turn(v_, at(p, k), at(q, k), rotation);
      });
      lengths_.set(p, length_of(a, p));
      lengths_.set(q, length_of(a, q));
    });
    return matters;
  }

  /// Takes the earlier vectors out of this one, and gives the length that was left.
  Term orthonormalise(Term u, Term i) {
    code.loop(i, [&](Term j) {
      const Term share = sum([&](Term k) { return u[at(i, k)] * u[at(j, k)]; });
      for_each([&](Term k) { u.set(at(i, k), u[at(i, k)] - (share * u[at(j, k)])); });
    });
    const Term length = length_of(u, i);
    for_each([&](Term k) { u.set(at(i, k), u[at(i, k)] / or_one(length)); });
    return length;
  }

  /// A singular matrix leaves a column of zeros, or of rounding errors. Some axis lies well outside the
  /// earlier vectors, and gives its vector instead.
  void complete(Term u, Term values, Term i) {
    const Term one = code.zero().like(1);
    code.when(one > orthonormalise(u, i) * 2, [&] {
      code.loop(i, n, [&](Term later) { values.set(later, code.zero()); });
      const Term axis = code.variable(code.index(0));
      code.repeat(n, [&] {
        for_each([&](Term k) { u.set(at(i, k), code.zero()); });
        u.set(at(i, *axis), one);
        axis.set(*axis + 1);
        const Term length = orthonormalise(u, i);
        return one > length * length * (2 * n);
      });
      orthonormalise(u, i);
    });
  }

  // This and `a` have a vector in each row.
  Term v_ = identity();
  Term lengths_ = code.array(n);
  Term smallest_ = code.variable(code.zero());  ///< of the elements that are not 0
};

inline constexpr Operation svd_batched_operation{
    .name = "svd_batched",
    .kind = Operation::Kind::array,
    .rate = Operation::Rate::of_programs,
    .work = lowered_work,
    .lower = [](const Kernel& svd) { return SvdProgram(svd).finish(); },
    .has_many_answers = true,
    .needs_real_inputs = true};

namespace expression {

/// The matrices a[count][n][n] are finite and of moderate size. Gives the left vectors in columns, the values
/// in falling order, and the right vectors in rows.
inline std::vector<Expression> svd_batched(const Expression& a) {
  enum : size_t { count, rows, columns };
  CallBuilder call(svd_batched_operation, a.dtype(), a.shape);
  call.add_input(a, {count, rows, columns});
  call.add_output(a.dtype(), {count, rows, columns});
  call.add_output(a.dtype(), {count, rows});
  call.add_output(a.dtype(), {count, rows, columns});
  return std::move(call).finish();
}

}  // namespace expression

}  // namespace shunt
