// What the lowerings by Jacobi's method share.
#pragma once

#include "core/operations/matrix_program.hpp"

namespace shunt {

/// The rotation that makes a symmetric 2 x 2 matrix diagonal, by the smaller of the two angles that would do.
struct JacobiRotation {
  JacobiRotation(Term pp, Term pq, Term qq) {
    const Term one = pp.like(1);
    const Term cotangent = (qq - pp) / (pq * 2);
    tangent = one.with(SHUNT_OP_COPYSIGN, cotangent) /
              (cotangent.through(SHUNT_OP_ABS) + cotangent.with(SHUNT_OP_HYPOT, one));
    const Term cosine = one / ((tangent * tangent) + one).through(SHUNT_OP_SQRT);
    sine = tangent * cosine;
    half_tangent = sine / (one + cosine);
  }

  /// As corrections to the old values, which rounds least.
  std::pair<Term, Term> operator()(Term x, Term y) const {
    return {x - (sine * (y + (half_tangent * x))), y + (sine * (x - (half_tangent * y)))};
  }

  Term tangent{};
  Term sine{};
  Term half_tangent{};
};

/// A program that rotates the square matrix `a`.
struct JacobiProgram {
  explicit JacobiProgram(const Kernel& named) : n(named.extents[1]), dtype(named.dtype), code(named) {}

  void for_each(const std::function<void(Term index)>& round) { code.loop(code.index(n), round); }
  [[nodiscard]] Term at(Term row, Term column) const { return (row * n) + column; }

  Term identity() {
    const Term matrix = code.array(n * n);
    for_each([&](Term i) { matrix.set(at(i, i), code.zero().like(1)); });
    return matrix;
  }

  static void turn(Term matrix, Term first, Term second, const JacobiRotation& rotation) {
    const auto [x, y] = rotation(matrix[first], matrix[second]);
    matrix.set(first, x);
    matrix.set(second, y);
  }

  /// Its inverse is half a unit in the last place.
  Term precision() {
    const Term root = code.zero().like(dtype == float64 ? 1 << 26 : 1 << 12);
    return root * root * (dtype == float64 ? 2 : 1);
  }

  /// Goes over all pairs of indices until none has needed a rotation, which `rotate` says.
  void sweep(int64_t most_sweeps, const std::function<Term(Term p, Term q)>& rotate) {
    code.repeat(most_sweeps, [&] {
      const Term rotations = code.variable(code.index(0));
      for_each([&](Term p) {
        code.loop(p + 1, n, [&](Term q) {
          const Term has_rotated = rotate(p, q);
          rotations.set(*rotations + has_rotated.as(int32));
        });
      });
      return *rotations > code.index(0);
    });
  }

  /// Where element `i` of the keys comes in rising order. Equal ones keep theirs.
  Term place_among(Term keys, Term i) {
    const Term place = code.variable(code.index(0));
    for_each([&](Term j) {
      const Term is_before =
          code.where(i > j, (keys[j] > keys[i]).with(SHUNT_OP_XOR, (i > j)), keys[i] > keys[j]);
      place.set(*place + is_before.as(int32));
    });
    return *place;
  }

  int64_t n;
  DType dtype;
  MatrixProgram code;
  Term a = code.array(n * n);
};

}  // namespace shunt
