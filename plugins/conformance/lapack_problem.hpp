// A call of a LAPACK routine, and its answer. Residuals are in the 1-norm, as in LAPACK's own tests.
#pragma once

#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/hard_matrices.hpp"

namespace shunt::conformance {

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

// Each fills in the call of its routine, and gives the test of the answer.
Verification syevd(Problem& p);
Verification sygvd(Problem& p);
Verification geev(Problem& p);
Verification geqrf(Problem& p);
Verification orgqr(Problem& p);
Verification ormqr(Problem& p);
Verification gesdd(Problem& p);
Verification gelsd(Problem& p);

}  // namespace shunt::conformance
