// The cases of the LAPACK routines, and the problems for those that work by elimination.
#include <fmt/core.h>

#include "plugins/conformance/lapack_problem.hpp"

namespace shunt::conformance {
namespace {

constexpr int64_t unwritten_info = -123456789;

/// Well conditioned, but it cannot be factored without pivoting.
Matrix needing_pivots(Problem& p, int64_t rows, int64_t columns) {
  if (p.is_hard()) return p.hard().general(rows, columns);
  Matrix a = p.random(rows, columns);
  const int64_t order = std::min(rows, columns);
  a(0, 0) = 0;
  for (int64_t j = 0; j < order; ++j) a((j + 1) % order, j) += 3 * std::sqrt(static_cast<double>(order));
  for (int64_t i = 0; i < rows && p.is_singular; ++i) a(i, order / 2) = 0;
  return a;
}

/// Each of its triangles is well conditioned, and its diagonal is real and positive.
Matrix with_heavy_diagonal(Problem& p, int64_t order) {
  return {order, order, [&](int64_t i, int64_t j) -> Complex {
            return i == j ? 3 + p.call.dice.real() : p.call.dice.number(p.dtype) / static_cast<double>(order);
          }};
}

/// As getrf leaves them.
Matrix lu_factors(Problem& p) {
  if (!p.is_hard()) return with_heavy_diagonal(p, p.m);
  const Matrix l = p.hard().triangle(p.m, 'L');
  return {p.m, p.m,
          [&](int64_t i, int64_t j) { return i > j ? l(i, j) / l(j, j) : l(i, i) * std::conj(l(j, i)); }};
}

Matrix product_of_lu(const Matrix& factors, const Matrix& pivots) {
  const int64_t order = pivots.rows();
  Matrix a = factors.corner(factors.rows(), order).triangle('L', true) *
             factors.corner(order, factors.columns()).triangle('U');
  for (int64_t i = order - 1; i >= 0; --i) {
    const double pivot = pivots(i, 0).real();
    if (pivot <= static_cast<double>(i) || pivot > static_cast<double>(a.rows())) {
      throw Fault(
          fmt::format("wrong result: ipiv[{}] is {}, and must be from {} to {}", i, pivot, i + 1, a.rows()));
    }
    for (int64_t j = 0; j < a.columns(); ++j) std::swap(a(i, j), a(static_cast<int64_t>(pivot) - 1, j));
  }
  return a;
}

void read_pivots(Problem& p) {
  const Matrix pivots(
      p.m, 1, [&](int64_t i, int64_t) { return static_cast<double>(i + 1 + p.call.dice.below(p.m - i)); });
  add_matrix(p.call, Role::input, int64, pivots);
}

void expect_lu(const Answer& r) {
  r.expect_product("p l u - a", product_of_lu(r.after(0), r.after(1)), r.before(0));
}

Verification getrf(Problem& p) {
  p.update(needing_pivots(p, p.m, p.n));
  p.write(int64, std::min(p.m, p.n));
  return expect_lu;
}

Verification gesv(Problem& p) {
  p.update(needing_pivots(p, p.m, p.m));
  p.write(int64, p.m);
  p.update(p.random(p.m, p.k));
  return [](const Answer& r) {
    expect_lu(r);
    r.expect_solution(r.before(0), 2);
  };
}

Verification getrs(Problem& p) {
  p.read(lu_factors(p));
  read_pivots(p);
  p.update(p.random(p.m, p.k));
  return [](const Answer& r) {
    r.expect_solution(product_of_lu(r.input(0), r.input(1)).transformed(r.mode(0)), 0);
  };
}

Verification getri(Problem& p) {
  read_pivots(p);
  p.update(lu_factors(p));
  return [](const Answer& r) {
    const Matrix a = product_of_lu(r.before(0), r.input(0));
    const Matrix x = r.after(0);
    r.expect_small("x a - 1", (x * a) - Matrix::identity(a.rows(), a.rows()), a.norm() * x.norm());
  };
}

Matrix product_of_cholesky(const Matrix& factor, char uplo) {
  const Matrix lower = factor.triangle(uplo).transformed(uplo == 'U' ? 'C' : 'N');
  return lower * lower.transformed('C');
}

Verification potrf(Problem& p) {
  Matrix a = p.is_hard() ? p.hard().hermitian(p.m) : with_heavy_diagonal(p, p.m);
  for (int64_t i = 0; i < p.m; ++i) a(i, i).imag(7);  // which is not to be read
  if (p.is_singular) a(p.m / 2, p.m / 2) = -1;
  p.update(a, p.call.modes[0]);
  return [](const Answer& r) {
    r.expect_product("l l' - a", product_of_cholesky(r.after(0), r.mode(0)),
                     r.before(0).mirrored(r.mode(0), 'C'));
  };
}

Verification posv(Problem& p) {
  const Verification of_the_factor = potrf(p);
  p.update(p.random(p.m, p.k));
  return [=](const Answer& r) {
    of_the_factor(r);
    r.expect_solution(r.before(0).mirrored(r.mode(0), 'C'), 1);
  };
}

Verification potrs(Problem& p) {
  p.read(p.is_hard() ? p.hard().triangle(p.m, p.call.modes[0]) : with_heavy_diagonal(p, p.m),
         p.call.modes[0]);
  p.update(p.random(p.m, p.k));
  return [](const Answer& r) { r.expect_solution(product_of_cholesky(r.input(0), r.mode(0)), 0); };
}

/// The matrix that sytrf has factored. Each block of pivots swaps two lines of what is still to be factored.
Matrix product_of_ldl(const Matrix& factors, const Matrix& pivots, char uplo) {
  const int64_t n = factors.rows();
  // The upper triangle is factored as the lower one, but from the other end.
  const auto place = [&](int64_t i) { return uplo == 'U' ? n - 1 - i : i; };
  const Matrix f(n, n,
                 [&](int64_t i, int64_t j) { return factors(place(std::max(i, j)), place(std::min(i, j))); });
  Matrix a(n, n);
  for (int64_t last = n - 1, first = 0; last >= 0; last = first - 1) {
    const double pivot = pivots(place(last), 0).real();
    const int64_t other = place(static_cast<int64_t>(std::abs(pivot)) - 1);
    first = pivot < 0 ? last - 1 : last;
    if (first < 0 || other < last || other >= n || pivots(place(first), 0) != pivot)
      throw Fault(fmt::format("wrong result: ipiv[{}] is {}, which sytrf cannot give", place(last), pivot));
    const int64_t size = last + 1 - first;
    const Matrix l(n, size, [&](int64_t i, int64_t j) {
      return i > last ? f(i, first + j) : i == first + j ? 1 : 0;
    });
    const Matrix minus_d(size, size, [&](int64_t i, int64_t j) { return -f(first + i, first + j); });
    a = a - (l * minus_d * l.transformed('T'));
    for (int64_t i = 0; i < n; ++i) std::swap(a(last, i), a(other, i));
    for (int64_t i = 0; i < n; ++i) std::swap(a(i, last), a(i, other));
  }
  return {n, n, [&](int64_t i, int64_t j) { return a(place(i), place(j)); }};
}

Verification sytrf(Problem& p) {
  Matrix a = p.is_hard() ? p.hard().hermitian(p.m) : p.random(p.m, p.m);
  for (int64_t i = 0; i < p.m && p.is_singular; ++i) a(i, p.m / 2) = a(p.m / 2, i) = 0;
  p.update(a, p.call.modes[0]);
  p.write(int64, p.m);
  return [](const Answer& r) {
    r.expect_product("l d l' - a", product_of_ldl(r.after(0), r.after(1), r.mode(0)),
                     r.before(0).mirrored(r.mode(0), 'T'));
  };
}

// Every third pair of rows is a block.
Verification sytrs(Problem& p) {
  const char uplo = p.call.modes[0];
  const auto place = [&](int64_t i) { return uplo == 'U' ? p.m - 1 - i : i; };
  Matrix pivots(p.m, 1);
  for (int64_t first = 0, last = 0; first < p.m; first = last + 1) {
    last = first % 6 == 0 && first + 1 < p.m ? first + 1 : first;
    const auto other = static_cast<double>(place(last + p.call.dice.below(p.m - last)) + 1);
    pivots(place(first), 0) = pivots(place(last), 0) = first == last ? other : -other;
  }
  Matrix factors = with_heavy_diagonal(p, p.m);
  for (int64_t i = 0; i + 1 < p.m; i += 6) factors(place(i + 1), place(i)) = 7;
  p.read(factors, uplo);
  add_matrix(p.call, Role::input, int64, pivots);
  p.update(p.hard().general(p.m, p.k, false));
  return [](const Answer& r) { r.expect_solution(product_of_ldl(r.input(0), r.input(1), r.mode(0)), 0); };
}

Matrix inverted_triangle(Problem& p) {
  const char uplo = p.call.modes[0];
  return p.is_hard() ? p.hard().triangle(p.m, uplo) : with_heavy_diagonal(p, p.m);
}

// An algorithm makes the residual on one side small, and LAPACK's differ in which.
void expect_inverse(const Answer& r, const Matrix& a, const Matrix& x) {
  const Matrix one = Matrix::identity(a.rows(), a.rows());
  r.expect_small("a x - 1, or x a - 1", std::ranges::min((a * x) - one, (x * a) - one, {}, &Matrix::norm),
                 a.norm() * x.norm());
}

Verification potri(Problem& p) {
  p.update(inverted_triangle(p), p.call.modes[0]);
  return [](const Answer& r) {
    const Matrix x = r.after(0).mirrored(r.mode(0), 'C');
    expect_inverse(r, product_of_cholesky(r.before(0), r.mode(0)), x);
    r.expect_product("the diagonal's imaginary parts", r.after(0).triangle(r.mode(0)), x.triangle(r.mode(0)));
  };
}

Verification trtri(Problem& p) {
  p.update(inverted_triangle(p), p.call.modes[0]);
  return [](const Answer& r) {
    const bool is_unit = r.mode(1) == 'U';
    expect_inverse(r, r.before(0).triangle(r.mode(0), is_unit), r.after(0).triangle(r.mode(0), is_unit));
    const auto diagonal_in = [](const Matrix& a) { return a.triangle('U').triangle('L'); };
    if (is_unit) r.expect_product("the diagonal", diagonal_in(r.after(0)), diagonal_in(r.before(0)));
  };
}

struct LapackRoutine {
  const char* name;
  Verification (*pose)(Problem&);
  std::vector<std::string> modes{""};

  bool is_rectangular = false;
  bool can_fail = false;
  bool has_right_sides = false;
};

Trial trial_of(const LapackRoutine& routine, DType dtype, const std::string& modes, bool is_singular,
               Hardness hardness, const Setup& setup) {
  Problem problem(routine.name, dtype, modes, setup);
  problem.is_singular = is_singular;
  problem.hardness = hardness;
  const Verification verify = routine.pose(problem);
  add_matrix(problem.call, Role::output, int32,
             {1, 1, [](int64_t, int64_t) { return double{unwritten_info}; }});
  return {std::move(problem.call), [=](const Call& call, Judge& judge) {
            const int64_t info = call.outputs.back().after.scalar(call.outputs.back().tensor.offset).integer;
            if (info == unwritten_info) throw Fault("wrong result: it did not write `info`");
            if (is_singular && info == 0)
              throw Fault("wrong result: `info` is 0 for a matrix that has no answer");
            if (is_singular) return;
            if (info != 0) throw Skip(fmt::format("it declined, with info = {}", info));
            verify(Answer(call, judge));
          }};
}

void add_routine(Computations& cases, const LapackRoutine& routine, DType dtype) {
  const auto add = [&](const std::string& modes, Sizes sizes, Layout layout,
                       bool is_singular = false) -> Computation& {
    return cases.emplace_back(Computation{
        routine.name, dtype, is_singular ? modes + (modes.empty() ? "" : " ") + "no answer" : modes, sizes,
        layout, [=](const Setup& setup) {
          return trial_of(routine, dtype, modes, is_singular, Hardness::none, setup);
        }});
  };
  const std::string& usual = routine.modes.front();
  for (const std::string& modes : routine.modes) {
    if (modes == "C" && !is_complex(dtype)) continue;
    add(modes, {37, 29, 5}, Layout::strided).depth = modes == usual ? Depth::first_type : Depth::full;
    if (routine.is_rectangular) add(modes, {29, 37, 5}, Layout::strided);
  }
  add(usual, {1, 1, 1}, Layout::dense);
  add(usual, {64, 64, 64}, Layout::flush);
  add(routine.modes.back(), {133, 131, 1}, Layout::dense).is_timed = dtype == float64;
  // More than a group of threads could take one each of.
  if (routine.has_right_sides) add(usual, {9, 9, 2100}, Layout::dense);
  if (routine.can_fail) add(usual, {37, 37, 5}, Layout::dense, true);
  for (const NamedHardness& each : hardnesses) {
    cases.push_back(
        {routine.name,
         dtype,
         usual + (usual.empty() ? "" : " ") + each.name,
         {83, 71, 5},
         Layout::dense,
         [=](const Setup& setup) { return trial_of(routine, dtype, usual, false, each.hardness, setup); }});
  }
}

}  // namespace

void add_lapack_cases(Computations& cases) {
  const LapackRoutine routines[]{
      {.name = "getrf", .pose = getrf, .is_rectangular = true, .can_fail = true},
      {.name = "getrs", .pose = getrs, .modes = {"N", "C", "T"}, .has_right_sides = true},
      {.name = "gesv", .pose = gesv, .can_fail = true},
      {.name = "getri", .pose = getri},
      {.name = "potrf", .pose = potrf, .modes = {"L", "U"}, .can_fail = true},
      {.name = "potrs", .pose = potrs, .modes = {"L", "U"}, .has_right_sides = true},
      {.name = "posv", .pose = posv, .modes = {"L", "U"}, .can_fail = true},
      {.name = "potri", .pose = potri, .modes = {"L", "U"}},
      {.name = "sytrf", .pose = sytrf, .modes = {"L", "U"}, .can_fail = true},
      {.name = "sytrs", .pose = sytrs, .modes = {"L", "U"}, .has_right_sides = true},
      {.name = "trtri", .pose = trtri, .modes = {"LN", "UN", "LU", "UU"}},
      {.name = "syevd", .pose = syevd, .modes = {"VL", "VU", "NL", "NU"}},
      {.name = "sygvd", .pose = sygvd, .modes = {"VL1", "VU1", "VL2", "VU2", "VL3", "VU3"}},
      {.name = "geev", .pose = geev, .modes = {"B", "R"}},
      {.name = "geqrf", .pose = geqrf, .is_rectangular = true},
      {.name = "orgqr", .pose = orgqr},
      {.name = "ormqr", .pose = ormqr, .modes = {"LN", "LC", "RN", "RC"}, .is_rectangular = true},
      {.name = "gesdd", .pose = gesdd, .modes = {"S", "N", "A"}, .is_rectangular = true},
      {.name = "gelsd", .pose = gelsd, .is_rectangular = true}};
  for (const LapackRoutine& routine : routines) {
    for (const DType dtype : blas_types) add_routine(cases, routine, dtype);
  }
}

}  // namespace shunt::conformance
