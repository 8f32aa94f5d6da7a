// The level-3 routines and the batched products. Each element is judged against the sum of the sizes of its
// terms.
#include <numeric>

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/hard_matrices.hpp"

namespace shunt::conformance {
namespace {

// Where one term outweighs the others, or all have one sign, each addition rounds at the size of the whole
// sum.
double epsilons_of_a_product(int64_t terms) { return 16 + (4 * std::sqrt(terms)); }
// Libraries multiply by the reciprocals of the diagonal, and add in blocks.
double epsilons_of_a_solve(int64_t terms) { return 2 * epsilons_of_a_product(terms); }

struct Routine {
  const char* name;
  DType dtype;
  std::string modes;
  Complex alpha{0.75, -0.5};
  Complex beta{-1.25, 0.25};
  shunt_precision precision = SHUNT_PRECISION_EXACT;
  Hardness hardness = Hardness::none;

  [[nodiscard]] HardMatrices matrices(Call& call) const { return {hardness, dtype, call.dice}; }
};

struct Sum {
  Complex value = 0;
  double size = 0;

  void add(Complex term) {
    value += term;
    size += std::abs(term.real()) + std::abs(term.imag());
  }
};

/// alpha left right
struct Product {
  Product(Complex its_alpha, const Matrix& left, Matrix its_right)
      : alpha(its_alpha), left_by_rows(left.transformed('T')), right(std::move(its_right)) {}

  void add_to(Sum& sum, int64_t i, int64_t j) const {
    for (int64_t k = 0; k < right.rows(); ++k) sum.add(alpha * left_by_rows(k, i) * right(k, j));
  }

  Complex alpha;
  Matrix left_by_rows;
  Matrix right;
};

/// Visits every element that may be written, or of a large product an even spread of them and all that are
/// not finite.
void for_each_element(const Operand& c, int64_t batch, int64_t depth,
                      const std::function<void(int64_t, int64_t)>& visit) {
  constexpr int64_t most_terms = int64_t{1} << 23;
  const int64_t rows = c.extent(0);
  const int64_t count = rows * c.extent(1);
  int64_t step = 1 + (count * depth / most_terms);
  while (std::gcd(step, rows) != 1) ++step;
  for (int64_t index = 0; index < count; ++index) {
    const int64_t place = c.place(index % rows, index / rows, batch);
    const Complex found = c.after.number(place);
    const bool is_due =
        index % step == 0 || index == count - 1 || !std::isfinite(found.real() + found.imag());
    if (is_due && c.may_change[place]) visit(index % rows, index / rows);
  }
}

Complex alpha_of(const Call& call) { return {call.scalars[0].real, call.scalars[2].real}; }
Complex beta_of(const Call& call) { return {call.scalars[1].real, call.scalars[3].real}; }
bool is_hermitian(const Call& call) { return call.operation[0] == 'h'; }

void judge_sums(const Call& call, const std::vector<Product>& products, Judge& judge) {
  const Operand& c = call.outputs[0];
  const bool has_real_diagonal = std::string_view(call.operation).starts_with("her");
  double epsilons = epsilons_of_a_product(products[0].right.rows());
  if (call.precision != SHUNT_PRECISION_EXACT) {
    epsilons +=
        epsilon_of(call.precision == SHUNT_PRECISION_BF16 ? bfloat16 : float16) * 2 / epsilon_of(float32);
  }
  for_each_element(c, 0, products[0].right.rows(), [&](int64_t i, int64_t j) {
    Sum sum;
    for (const Product& product : products) product.add_to(sum, i, j);
    const Complex old = c.before.number(c.place(i, j));
    if (beta_of(call) != 0.0) sum.add(beta_of(call) * (has_real_diagonal && i == j ? old.real() : old));
    judge.compare(c, c.place(i, j), sum.value, epsilons, sum.size);
  });
}

Call call_of(const Routine& routine, const Setup& setup) {
  Call call(routine.name, setup);
  const std::string_view name = routine.name;
  const bool is_real = !is_complex(routine.dtype);
  const Complex beta = name.starts_with("tr") ? 0 : routine.beta;
  call.modes = routine.modes;
  call.precision = routine.precision;
  call.scalars = {{.real = routine.alpha.real()},
                  {.real = beta.real()},
                  {.real = is_real || name == "herk" ? 0 : routine.alpha.imag()},
                  {.real = is_real || name.starts_with("her") ? 0 : beta.imag()}};
  return call;
}

void add_factor(Call& call, const Routine& routine, char trans, int64_t rows, int64_t columns) {
  add_matrix(call, Role::input, routine.dtype,
             routine.matrices(call).general(rows, columns).transformed(trans));
}

// With beta = 0, c is not read, so it holds NaN.
void add_sum(Call& call, DType dtype, int64_t rows, int64_t columns, char uplo = 0) {
  const bool is_read = beta_of(call) != 0.0;
  const Matrix values(rows, columns,
                      [&](int64_t, int64_t) { return is_read ? call.dice.number(dtype) : NAN; });
  add_matrix(call, Role::output, dtype, values, uplo);
}

Product at_side(char side, Complex alpha, const Matrix& square, const Matrix& other) {
  return side == 'L' ? Product(alpha, square, other) : Product(alpha, other, square);
}

Trial general(const Routine& routine, const Setup& setup) {
  const auto [m, n, k] = setup.sizes;
  Call made = call_of(routine, setup);
  add_factor(made, routine, routine.modes[0], m, k);
  add_factor(made, routine, routine.modes[1], k, n);
  add_sum(made, routine.dtype, m, n);
  return {std::move(made), [](const Call& call, Judge& judge) {
            const auto factor = [&](int i) {
              return matrix_before(call.inputs[i]).transformed(call.modes[i]);
            };
            judge_sums(call, {{alpha_of(call), factor(0), factor(1)}}, judge);
          }};
}

Trial symmetric(const Routine& routine, const Setup& setup) {
  const auto [m, n, k] = setup.sizes;
  const int64_t order = routine.modes[0] == 'L' ? m : n;
  Call made = call_of(routine, setup);
  add_matrix(made, Role::input, routine.dtype, routine.matrices(made).general(order, order),
             routine.modes[1]);
  add_factor(made, routine, 'N', m, n);
  add_sum(made, routine.dtype, m, n);
  return {std::move(made), [](const Call& call, Judge& judge) {
            const Matrix a =
                matrix_before(call.inputs[0]).mirrored(call.modes[1], is_hermitian(call) ? 'C' : 'T');
            judge_sums(call, {at_side(call.modes[0], alpha_of(call), a, matrix_before(call.inputs[1]))},
                       judge);
          }};
}

void verify_rank_update(const Call& call, Judge& judge) {
  const char mirror = is_hermitian(call) ? 'C' : 'T';
  const Matrix a = matrix_before(call.inputs.front()).transformed(call.modes[1]);
  const Matrix b = matrix_before(call.inputs.back()).transformed(call.modes[1]);
  const Complex alpha = alpha_of(call);
  std::vector<Product> products{{alpha, a, b.transformed(mirror)}};
  if (call.inputs.size() == 2)
    products.emplace_back(is_hermitian(call) ? std::conj(alpha) : alpha, b, a.transformed(mirror));
  judge_sums(call, products, judge);
}

Trial rank_update(const Routine& routine, const Setup& setup) {
  const auto [m, n, k] = setup.sizes;
  Call call = call_of(routine, setup);
  add_factor(call, routine, routine.modes[1], m, k);
  if (std::string_view(routine.name).ends_with("2k")) add_factor(call, routine, routine.modes[1], m, k);
  add_sum(call, routine.dtype, m, m, routine.modes[0]);
  return {std::move(call), verify_rank_update};
}

void verify_triangular(const Call& call, Judge& judge) {
  const std::string& modes = call.modes;
  const Operand& b = call.outputs[0];
  const Matrix a = matrix_before(call.inputs[0]).triangle(modes[1], modes[3] == 'U').transformed(modes[2]);
  if (std::string_view(call.operation) == "trmm")
    return judge_sums(call, {at_side(modes[0], alpha_of(call), a, matrix_before(b))}, judge);
  const Product product = at_side(modes[0], 1, a, matrix_after(b));
  for_each_element(b, 0, a.rows(), [&](int64_t i, int64_t j) {
    Sum residual;
    product.add_to(residual, i, j);
    residual.add(-alpha_of(call) * b.before.number(b.place(i, j)));
    judge.bound("a x - alpha b", b.dtype(), std::abs(residual.value), epsilons_of_a_solve(a.rows()),
                residual.size);
  });
}

// Unless it is hard, the diagonal outweighs the rest, so the triangle is far from singular.
Trial triangular(const Routine& routine, const Setup& setup) {
  const auto [m, n, k] = setup.sizes;
  const int64_t order = routine.modes[0] == 'L' ? m : n;
  Call call = call_of(routine, setup);
  const Matrix values(order, order, [&](int64_t i, int64_t j) -> Complex {
    const Complex x = call.dice.number(routine.dtype);
    if (i != j) return x / static_cast<double>(order);
    return routine.modes[3] == 'U' ? NAN : x + (i % 2 == 0 ? 2.0 : -2.0);
  });
  const bool is_hard = routine.hardness != Hardness::none;
  const Matrix a = is_hard ? routine.matrices(call).triangle(order, routine.modes[1]) : values;
  const Matrix x = Matrix::random(m, n, routine.dtype, call.dice);
  add_matrix(call, Role::input, routine.dtype, a, routine.modes[1]);
  // A large solution would excuse a large residual.
  add_matrix(call, Role::output, routine.dtype, !is_hard ? x : (routine.modes[0] == 'L' ? a * x : x * a));
  return {std::move(call), verify_triangular};
}

// A 16-bit result is added up in float32 and rounded once.
void verify_batch(const Call& call, Judge& judge) {
  const Operand& c = call.outputs[0];
  const double epsilons = epsilons_of_a_product(call.inputs[0].extent(call.modes[0] == 'N' ? 1 : 0));
  const double share = epsilons * epsilon_of(float32) / epsilon_of(c.dtype());
  for (int64_t batch = 0; batch < c.extent(2); ++batch) {
    const auto factor = [&](int i) {
      return matrix_before(call.inputs[i], batch).transformed(call.modes[i]);
    };
    const Product product(1, factor(0), factor(1));
    for_each_element(c, batch, product.right.rows(), [&](int64_t i, int64_t j) {
      Sum sum;
      product.add_to(sum, i, j);
      const bool is_rounded = is_short(c.dtype());
      judge.compare(c, c.place(i, j, batch), sum.value, is_rounded ? 1 : epsilons,
                    is_rounded ? std::abs(sum.value) + (share * sum.size) : sum.size);
    });
  }
}

Trial batch_of(const Routine& routine, const Setup& setup, int64_t count, bool shares_a) {
  const auto [m, n, k] = setup.sizes;
  if (setup.limits.largest_extent != 0)
    count = std::min<int64_t>(count, static_cast<int64_t>(setup.limits.largest_extent));
  Call call = call_of(routine, setup);
  for (const Axes& shape : {routine.modes[0] == 'N' ? Axes{m, k, count} : Axes{k, m, count},
                            routine.modes[1] == 'N' ? Axes{k, n, count} : Axes{n, k, count}})
    call.add(Role::input, routine.dtype, shape, Order::columns).fill(call.dice);
  if (shares_a) call.inputs[0].tensor.strides[2] = 0;
  const bool widens = std::string_view(routine.name) == SHUNT_OPERATION_GEMM_WIDENING;
  call.add(Role::output, widens ? float32 : routine.dtype, {m, n, count}, Order::columns);
  return {std::move(call), verify_batch};
}

/// Each string that has one letter from each of these.
std::vector<std::string> combinations(const std::vector<std::string_view>& choices) {
  std::vector<std::string> all{""};
  for (const std::string_view letters : choices) {
    std::vector<std::string> longer;
    for (const std::string& start : all) {
      for (const char letter : letters) longer.push_back(start + letter);
    }
    all = std::move(longer);
  }
  return all;
}

constexpr Sizes odd{37, 29, 43};

void add_routine(Computations& cases, const char* name, DType dtype,
                 Trial (*make)(const Routine&, const Setup&), const std::vector<std::string_view>& choices) {
  const auto add = [&](const Routine& routine, const std::string& remark, Sizes sizes,
                       Layout layout) -> Computation& {
    return cases.emplace_back(Computation{name, dtype, routine.modes + remark, sizes, layout,
                                          [=](const Setup& setup) { return make(routine, setup); }});
  };
  const bool is_gemm = make == general;
  const std::vector<std::string> all_modes = combinations(choices);
  const Routine usual{name, dtype, all_modes.front()};
  const Routine other{name, dtype, all_modes.back()};
  for (const std::string& modes : all_modes) {
    Computation& added = add({name, dtype, modes}, "", odd, Layout::strided);
    if (modes == usual.modes) added.depth = is_gemm && !is_complex(dtype) ? Depth::quick : Depth::first_type;
  }
  add(usual, "", {1, 1, 1}, Layout::dense);
  add(usual, "", {64, 64, 64}, Layout::flush);
  add(usual, "", {131, 1, 67}, Layout::dense);
  add(other, "", {1, 70, 1}, Layout::strided);
  add(other, "", {133, 70, 66}, Layout::dense);
  if (make != triangular) add({name, dtype, usual.modes, 1, 0}, " beta=0", odd, Layout::strided);
  for (const auto& [hardness, remark] : hardnesses) {
    // With beta, c would swamp the tiny ones.
    const Routine hard{.name = name, .dtype = dtype, .modes = usual.modes, .beta = 0, .hardness = hardness};
    add(hard, std::string(" ") + remark, make == triangular ? Sizes{83, 9, 1} : odd, Layout::dense);
  }
  if (!is_gemm || is_complex(dtype)) return;

  Computation& timed = add({name, dtype, "NN", 1, 0}, " beta=0", {384, 384, 384}, Layout::dense);
  timed.depth = Depth::first_type;
  timed.is_timed = true;
  add({name, dtype, "NN", 1, 0}, " beta=0", {1024, 1024, 1024}, Layout::dense).is_timed = true;
  if (dtype != float32) return;
  for (const auto& [precision, remark] : {std::pair(SHUNT_PRECISION_TF32, " tf32"),
                                          {SHUNT_PRECISION_BF16, " bf16"},
                                          {SHUNT_PRECISION_FP16, " fp16"}})
    add({name, dtype, "NT", 1, 1, precision}, remark, {1027, 1025, 45}, Layout::strided);
}

void add_batches(Computations& cases, const char* name, DType dtype) {
  const auto add = [&](const std::string& modes, int64_t count, Sizes sizes, Layout layout,
                       bool shares_a = false) {
    const Routine routine{name, dtype, modes, 1, 0};
    const bool is_first = cases.back().operation != routine.name || cases.back().dtype != dtype;
    cases.push_back({routine.name, dtype,
                     modes + (shares_a ? " with one a" : "") + ", " + std::to_string(count) + " of", sizes,
                     layout, [=](const Setup& setup) { return batch_of(routine, setup, count, shares_a); },
                     is_first ? Depth::first_type : Depth::full});
  };
  for (const std::string& modes : combinations({"NT", "NT"})) add(modes, 3, odd, Layout::strided);
  add("NN", 1, {1, 1, 1}, Layout::dense);
  add("NN", 2, {64, 64, 512}, Layout::flush);
  add("NN", 101, {3, 2, 5}, Layout::dense, true);
}

}  // namespace

void add_blas_cases(Computations& cases) {
  for (const DType dtype : blas_types) {
    const std::string_view trans = is_complex(dtype) ? "NTC" : "NT";
    add_routine(cases, "gemm", dtype, general, {trans, trans});
  }
  for (const DType dtype : blas_types) {
    const std::string_view trans = is_complex(dtype) ? "NTC" : "NT";
    add_routine(cases, "symm", dtype, symmetric, {"LR", "UL"});
    for (const char* name : {"syrk", "syr2k"}) add_routine(cases, name, dtype, rank_update, {"UL", "NT"});
    for (const char* name : {"trmm", "trsm"})
      add_routine(cases, name, dtype, triangular, {"LR", "UL", trans, "NU"});
    if (!is_complex(dtype)) continue;
    add_routine(cases, "hemm", dtype, symmetric, {"LR", "UL"});
    for (const char* name : {"herk", "her2k"}) add_routine(cases, name, dtype, rank_update, {"UL", "NC"});
  }
  for (const DType dtype : {float32, float64, float16, bfloat16})
    add_batches(cases, SHUNT_OPERATION_GEMM_BATCHED, dtype);
  for (const DType dtype : {float16, bfloat16}) add_batches(cases, SHUNT_OPERATION_GEMM_WIDENING, dtype);
}

}  // namespace shunt::conformance
