// The LAPACK routines, judged by residuals in the 1-norm, as LAPACK's own tests judge them.
#include <fmt/core.h>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/hard_matrices.hpp"

namespace shunt::conformance {
namespace {

constexpr int64_t unwritten_info = -123456789;

/// A call that a device has answered.
class Answer {
 public:
  Answer(const Call& call, Judge& judge) : call_(call), judge_(judge) {}

  [[nodiscard]] char mode(int index) const { return call_.modes[index]; }
  [[nodiscard]] Matrix input(int index) const { return matrix_before(call_.inputs[index]); }
  [[nodiscard]] Matrix before(int index) const { return matrix_before(call_.outputs[index]); }
  [[nodiscard]] Matrix after(int index) const { return matrix_after(call_.outputs[index]); }

  void expect_small(const char* what, const Matrix& residual, double magnitude) const {
    constexpr double ratio = 30;
    int64_t order = 4;
    for (const Operand* a : {&call_.outputs[0], call_.inputs.empty() ? &call_.outputs[0] : &call_.inputs[0]})
      order = std::max({order, a->extent(0), a->extent(1)});
    judge_.bound(what, call_.outputs[0].dtype(), residual.norm(), ratio * static_cast<double>(order),
                 magnitude);
  }
  void expect_product(const char* what, const Matrix& product, const Matrix& a) const {
    expect_small(what, product - a, a.norm());
  }
  void expect_solution(const Matrix& a, int b) const {
    const Matrix x = after(b);
    expect_small("a x - b", (a * x) - before(b), a.norm() * x.norm());
  }
  void expect_orthonormal(const char* what, const Matrix& q) const {
    expect_small(what, (q.transformed('C') * q) - Matrix::identity(q.columns(), q.columns()), 1);
  }

 private:
  const Call& call_;
  Judge& judge_;
};

using Verification = std::function<void(const Answer&)>;

/// A call in the making.
struct Problem {
  Problem(const char* name, DType its_dtype, const std::string& modes, const Setup& setup)
      : call(name, setup), dtype(its_dtype), m(setup.sizes.m), n(setup.sizes.n), k(setup.sizes.k) {
    call.modes = modes;
  }

  Matrix random(int64_t rows, int64_t columns) { return Matrix::random(rows, columns, dtype, call.dice); }
  void read(const Matrix& values, char uplo = 0) { add_matrix(call, Role::input, dtype, values, uplo); }
  void update(const Matrix& values, char uplo = 0) { add_matrix(call, Role::output, dtype, values, uplo); }
  void write(DType type, int64_t rows, int64_t columns = 1) {
    call.add(Role::output, type, {rows, columns}, Order::columns);
  }
  [[nodiscard]] bool is_hard() const { return hardness != Hardness::none; }
  HardMatrices hard() { return {hardness, dtype, call.dice}; }

  Call call;
  DType dtype;
  int64_t m, n, k;
  bool is_singular = false;
  Hardness hardness = Hardness::none;
};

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
    const Matrix images = b * v;
    r.expect_small("v' b v - 1", (v.transformed('C') * images) - Matrix::identity(v.rows(), v.rows()), 1);
    r.expect_product("b v w v' b - a",
                     images * diagonal_of(r.after(2), v.rows(), v.rows()) * images.transformed('C'),
                     r.before(0).mirrored(uplo, 'C'));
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

struct LapackRoutine {
  const char* name;
  Verification (*pose)(Problem&);
  std::vector<std::string> modes{""};

  bool is_rectangular = false;
  bool can_fail = false;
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
      {.name = "getrs", .pose = getrs, .modes = {"N", "C", "T"}},
      {.name = "gesv", .pose = gesv, .can_fail = true},
      {.name = "getri", .pose = getri},
      {.name = "potrf", .pose = potrf, .modes = {"L", "U"}, .can_fail = true},
      {.name = "potrs", .pose = potrs, .modes = {"L", "U"}},
      {.name = "posv", .pose = posv, .modes = {"L", "U"}, .can_fail = true},
      {.name = "potri", .pose = potri, .modes = {"L", "U"}},
      {.name = "trtri", .pose = trtri, .modes = {"LN", "UN", "LU", "UU"}},
      {.name = "syevd", .pose = syevd, .modes = {"VL", "VU", "NL", "NU"}},
      {.name = "sygvd", .pose = sygvd, .modes = {"VL", "VU"}},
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
