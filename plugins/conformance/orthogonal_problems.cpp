// Problems for the routines that work by orthogonal transformations: QR, spectra and least squares.
#include <fmt/core.h>

#include "plugins/conformance/lapack_problem.hpp"

namespace shunt::conformance {
namespace {

/// The factors that make the reflections along these columns orthogonal.
Matrix taus_for(const Matrix& vectors) {
  return {vectors.columns(), 1, [&](int64_t j, int64_t) {
            double squares = 0;
            for (int64_t i = 0; i < vectors.rows(); ++i) squares += std::norm(vectors(i, j));
            return 2 / squares;
          }};
}

/// The product of the reflections, in their order, times x.
Matrix reflected(const Matrix& vectors, const Matrix& taus, Matrix x) {
  for (int64_t j = taus.rows() - 1; j >= 0; --j) x.reflect(vectors, j, taus(j, 0));
  return x;
}

/// u x v', for u and v that are made of a few reflections, so that the spectrum of x is kept.
Matrix rotated(const Matrix& u, const Matrix& x, const Matrix& v) {
  return reflected(u, taus_for(u), reflected(v, taus_for(v), x.transformed('C')).transformed('C'));
}
constexpr int64_t few_reflections = 4;

Matrix evenly_spaced(int64_t count, double first, double last) {
  return {count, 1, [&](int64_t i, int64_t) {
            return first + ((last - first) * static_cast<double>(i) / static_cast<double>(count));
          }};
}

Matrix diagonal_of(const Matrix& values, int64_t rows, int64_t columns) {
  return {rows, columns, [&](int64_t i, int64_t j) { return i == j ? values(i, 0) : 0; }};
}

void expect_spectrum(const Answer& r, const Matrix& right) {
  const Matrix row = right.transformed('T');
  r.expect_small("the spectrum", r.after(1).transformed('T') - row, row.norm());
}

// The spectrum of a hard matrix is not known beforehand. With the residuals, its order proves it.
void expect_order(const Matrix& values, bool ascends) {
  for (int64_t i = 1; i < values.rows(); ++i) {
    const double step = (values(i, 0) - values(i - 1, 0)).real();
    if (ascends ? step < 0 : step > 0 || values(i, 0).real() < 0)
      throw Fault(fmt::format("wrong result: value {} of the spectrum is out of order", i));
  }
}

// A matrix that LAPACK takes to be short of full rank has more than one right solution, but all of them leave
// a residual that is orthogonal to its columns.
Verification hard_gelsd(Problem& p) {
  p.update(p.hard().general(p.m, p.n));
  p.update(p.random(std::max(p.m, p.n), p.k));
  p.write(real_type_of(p.dtype), std::min(p.m, p.n));
  return [m = p.m, n = p.n, k = p.k](const Answer& r) {
    const Matrix a = r.before(0);
    const Matrix b = r.before(1).corner(m, k);
    const Matrix x = r.after(1).corner(n, k);
    r.expect_small("a' (a x - b)", a.transformed('C') * ((a * x) - b),
                   a.norm() * ((a.norm() * x.norm()) + b.norm()));
    expect_order(r.after(2), false);
    const auto length_of = [](const Matrix& y) {
      double length = 0;
      for (int64_t i = 0; i < y.rows() * y.columns(); ++i)
        length = std::hypot(length, std::abs(y(i % y.rows(), i / y.rows())));
      return Matrix(1, 1, [&](int64_t, int64_t) { return length; });
    };
    r.expect_product("the length of the spectrum", length_of(r.after(2)), length_of(a));
  };
}

}  // namespace

Verification syevd(Problem& p) {
  const Matrix spectrum = evenly_spaced(p.m, -1.3, 2);
  const Matrix u = p.random(p.m, few_reflections);
  Matrix a = p.is_hard() ? p.hard().hermitian(p.m, false) : rotated(u, diagonal_of(spectrum, p.m, p.m), u);
  // The other triangle may be written, but not read.
  for (int64_t j = 0; j < p.m; ++j) {
    for (int64_t i = 0; i < p.m; ++i) a(i, j) = is_in_triangle(p.call.modes[1], i, j) ? a(i, j) : 77;
  }
  p.update(a);
  p.write(real_type_of(p.dtype), p.m);
  return [=, is_hard = p.is_hard()](const Answer& r) {
    expect_order(r.after(1), true);
    if (!is_hard) expect_spectrum(r, spectrum);
    if (r.mode(0) == 'N') return;
    const Matrix v = r.after(0);
    r.expect_orthonormal("v' v - 1", v);
    r.expect_product("v w v' - a", v * diagonal_of(r.after(1), v.rows(), v.rows()) * v.transformed('C'),
                     r.before(0).mirrored(r.mode(1), 'C'));
  };
}

Verification sygvd(Problem& p) {
  const char uplo = p.call.modes[1];
  p.update(p.is_hard() ? p.hard().hermitian(p.m, false) : p.random(p.m, p.m).mirrored(uplo, 'C'));
  p.update(with_heavy_diagonal(p, p.m), uplo);
  p.write(real_type_of(p.dtype), p.m);
  return [uplo](const Answer& r) {
    expect_order(r.after(2), true);
    const Matrix b = r.before(1).mirrored(uplo, 'C');
    const Matrix v = r.after(0);
    r.expect_product("l l' - b", product_of_cholesky(r.after(1), uplo), b);
    const Matrix a = r.before(0).mirrored(uplo, 'C');
    const auto times_the_values = [&](const Matrix& x) {
      return x * diagonal_of(r.after(2), v.rows(), v.rows()) * x.transformed('C');
    };
    r.mode(2) == '3' ? r.expect_product("v v' - b", v * v.transformed('C'), b)
                     : r.expect_small("v' b v - 1",
                                      (v.transformed('C') * b * v) - Matrix::identity(v.rows(), v.rows()), 1);
    if (r.mode(2) == '1') r.expect_product("b v w v' b - a", times_the_values(b * v), a);
    if (r.mode(2) == '2') r.expect_product("v w v' - a", times_the_values(v), a);
    if (r.mode(2) == '3') r.expect_product("v w v' - b a b", times_the_values(v), b * a * b);
  };
}

Verification geev(Problem& p) {
  // LAPACK balances a matrix that is graded on one side, and its residuals are then small only in that scale.
  const bool is_graded = p.hardness == Hardness::graded_down || p.hardness == Hardness::graded_up;
  p.update(is_graded ? p.hard().hermitian(p.m) : p.hard().general(p.m, p.m, false));
  p.write(p.dtype, p.m, is_complex(p.dtype) ? 1 : 2);
  p.write(p.dtype, p.m, p.m);
  if (p.call.modes[0] == 'B') p.write(p.dtype, p.m, p.m);
  return [n = p.m](const Answer& r) {
    const Matrix a = r.before(0);
    const Matrix parts = r.after(1);
    const auto imaginary_part = [&](int64_t j) { return parts.columns() == 2 ? parts(j, 1).real() : 0; };
    const Matrix values(n, 1,
                        [&](int64_t j, int64_t) { return parts(j, 0) + Complex(0, imaginary_part(j)); });
    if (imaginary_part(0) < 0 || imaginary_part(n - 1) > 0)
      throw Fault("wrong result: a conjugate pair must begin with the positive imaginary part");
    const auto expect_vectors = [&](const char* what, const Matrix& packed, char operation) {
      const Matrix v(n, n, [&](int64_t i, int64_t j) {
        if (imaginary_part(j) == 0) return packed(i, j);
        const int64_t first = imaginary_part(j) > 0 ? j : j - 1;
        return packed(i, first) + (Complex(0, first == j ? 1 : -1) * packed(i, first + 1));
      });
      r.expect_small(what,
                     (a.transformed(operation) * v) - (v * diagonal_of(values, n, n).transformed(operation)),
                     a.norm() * v.norm());
      const Matrix products = v.transformed('C') * v;
      r.expect_small("the vectors' lengths", products.triangle('U').triangle('L') - Matrix::identity(n, n),
                     1);
    };
    expect_vectors("a vr - vr w", r.after(2), 'N');
    if (r.mode(0) == 'B') expect_vectors("a' vl - vl w'", r.after(3), 'C');
    Matrix trace_left(1, 1);
    for (int64_t j = 0; j < n; ++j) trace_left(0, 0) += a(j, j) - values(j, 0);
    r.expect_small("the sum of w, less the trace", trace_left, a.norm());
  };
}

Verification geqrf(Problem& p) {
  p.update(p.hard().general(p.m, p.n, false));
  p.write(p.dtype, std::min(p.m, p.n));
  return [](const Answer& r) {
    const Matrix a = r.after(0);
    const int64_t order = std::min(a.rows(), a.columns());
    const Matrix q = reflected(a.triangle('L', true), r.after(1), Matrix::identity(a.rows(), order));
    r.expect_orthonormal("q' q - 1", q);
    r.expect_product("q r - a", q * a.corner(order, a.columns()).triangle('U'), r.before(0));
  };
}

Verification orgqr(Problem& p) {
  const int64_t columns = std::min(p.m, p.n);
  Matrix a = p.hard().general(p.m, columns, false);
  // No entry of a reflector is larger than 1.
  if (p.hardness == Hardness::huge)
    a = {p.m, columns, [&](int64_t i, int64_t j) { return a(i, j) / std::abs(a(i, j)); }};
  p.read(taus_for(a.corner(p.m, std::min(columns, p.k)).triangle('L', true)));
  p.update(a);
  return [=](const Answer& r) {
    r.expect_product(
        "q", r.after(0),
        reflected(r.before(0).triangle('L', true), r.input(0), Matrix::identity(a.rows(), columns)));
  };
}

Verification ormqr(Problem& p) {
  if (p.call.modes[1] == 'C' && !is_complex(p.dtype)) p.call.modes[1] = 'T';
  const int64_t order = p.call.modes[0] == 'L' ? p.m : p.n;
  const Matrix a = p.random(order, std::min(order, p.k));
  p.read(a);
  p.read(taus_for(a.triangle('L', true)));
  p.update(p.hard().general(p.m, p.n, false));
  return [order](const Answer& r) {
    const Matrix q = reflected(r.input(0).triangle('L', true), r.input(1), Matrix::identity(order, order))
                         .transformed(r.mode(1));
    r.expect_product("q c", r.after(0), r.mode(0) == 'L' ? q * r.before(0) : r.before(0) * q);
  };
}

Verification gesdd(Problem& p) {
  const int64_t order = std::min(p.m, p.n);
  const Matrix spectrum = evenly_spaced(order, 3, 1);
  const Matrix left = p.random(p.m, few_reflections);
  p.update(p.is_hard() ? p.hard().general(p.m, p.n, false)
                       : rotated(left, diagonal_of(spectrum, p.m, p.n), p.random(p.n, few_reflections)));
  p.write(real_type_of(p.dtype), order);
  if (const char job = p.call.modes[0]; job != 'N') {
    p.write(p.dtype, p.m, job == 'A' ? p.m : order);
    p.write(p.dtype, job == 'A' ? p.n : order, p.n);
  }
  return [=, is_hard = p.is_hard()](const Answer& r) {
    expect_order(r.after(1), false);
    if (!is_hard) expect_spectrum(r, spectrum);
    if (r.mode(0) == 'N') return;
    const Matrix u = r.after(2);
    const Matrix vt = r.after(3);
    r.expect_orthonormal("u' u - 1", u);
    r.expect_orthonormal("v' v - 1", vt.transformed('C'));
    r.expect_product("u s v' - a", u * diagonal_of(r.after(1), u.columns(), vt.rows()) * vt, r.before(0));
  };
}

Verification gelsd(Problem& p) {
  if (p.is_hard()) return hard_gelsd(p);
  const Matrix spectrum = evenly_spaced(std::min(p.m, p.n), 3, 1);
  const Matrix reciprocals(spectrum.rows(), 1, [&](int64_t i, int64_t) { return 1.0 / spectrum(i, 0); });
  const Matrix u = p.random(p.m, few_reflections);
  const Matrix v = p.random(p.n, few_reflections);
  p.update(rotated(u, diagonal_of(spectrum, p.m, p.n), v));
  p.update(p.random(std::max(p.m, p.n), p.k));
  p.write(real_type_of(p.dtype), spectrum.rows());
  return [=, m = p.m, n = p.n, k = p.k](const Answer& r) {
    const Matrix b = r.before(1).corner(m, k);
    const Matrix x = rotated(v, diagonal_of(reciprocals, n, m), u) * b;
    r.expect_small("x", r.after(1).corner(n, k) - x, std::max(x.norm(), b.norm()));
    r.expect_product("the spectrum", r.after(2).transformed('T'), spectrum.transformed('T'));
  };
}

}  // namespace shunt::conformance
