#include "core/kernel/lowerings.hpp"

#include <numeric>

#include "core/kernel/operations.hpp"
#include "core/program/tracer.hpp"
#include "core/types/dtype.hpp"

namespace shunt {
namespace {

Kernel program_for(const Kernel& named) {
  return {.operation = &fused_operation, .dtype = named.dtype, .alias = named.name()};
}

/// A step, with operators that let a lowering read as the loop that it is. A number becomes a literal.
struct Term {
  [[nodiscard]] Term with(shunt_opcode opcode, Term other) const {
    return {tracer, tracer->apply(opcode, id, other.id)};
  }
  [[nodiscard]] Term like(int64_t number) const {
    return {tracer, tracer->literal(tracer->type_of(id), static_cast<int32_t>(number))};
  }
  [[nodiscard]] Term as(DType dtype) const { return {tracer, tracer->cast(id, dtype)}; }
  [[nodiscard]] Term through(shunt_opcode opcode) const { return {tracer, tracer->apply(opcode, id)}; }

  Term operator+(Term other) const { return with(SHUNT_OP_ADD, other); }
  Term operator-(Term other) const { return with(SHUNT_OP_SUBTRACT, other); }
  Term operator*(Term other) const { return with(SHUNT_OP_MULTIPLY, other); }
  Term operator/(Term other) const { return with(SHUNT_OP_DIVIDE, other); }
  Term operator+(int64_t number) const { return *this + like(number); }
  Term operator*(int64_t number) const { return *this * like(number); }
  Term operator>(Term other) const { return {tracer, tracer->add(SHUNT_OP_LESS, boolean, other.id, id)}; }

  // For a variable.
  Term operator*() const { return {tracer, tracer->load(id)}; }
  Term operator[](Term index) const { return {tracer, tracer->load(id, index.id)}; }
  void set(Term value) const { tracer->store(id, value.id); }
  void set(Term index, Term value) const { tracer->store(id, value.id, index.id); }

  Tracer* tracer;
  StepId id;
};

/// The program for a batch of matrices, whose first axis is the batch and whose second has their order.
class MatrixProgram {
 public:
  explicit MatrixProgram(const Kernel& named) : named_(named), kernel_(program_for(named)) {
    kernel_.extents = {named.extents[0]};
    kernel_.reports = true;
    for (const Output& output : named.outputs)
      kernel_.outputs.push_back({{output.value, {output.strides[0]}}});
    for (const Operand& input : named.inputs) {
      kernel_.inputs.push_back({.value = input.value, .strides = {0}, .is_table = true});
      kernel_.counters.push_back({.strides = {input.strides[0]}, .offset = input.offset});
      kernel_.scalars.push_back({.integer = input.strides[input.axes[1]]});
    }
    kernel_.counters.push_back({.strides = {1}});
  }

  Term index(int64_t number) { return term(tracer_.literal(int32, static_cast<int32_t>(number))); }
  Term zero() { return term(tracer_.literal(named_.dtype, 0)); }
  Term variable(Term initial) { return term(tracer_.variable(initial.id)); }
  Term array(int64_t length) { return term(tracer_.variable(zero().id, static_cast<int32_t>(length))); }
  Term where(Term condition, Term if_true, Term if_false) {
    return term(
        tracer_.add(SHUNT_OP_WHERE, tracer_.type_of(if_true.id), condition.id, if_true.id, if_false.id));
  }

  Term read(int32_t input, Term row, Term column) {
    const Term position = term(tracer_.add(SHUNT_OP_COUNTER, int64, input)) +
                          (row.as(int64) * term(tracer_.add(SHUNT_OP_SCALAR, int64, input))) +
                          column.as(int64);
    return term(tracer_.add(SHUNT_OP_GATHER, named_.dtype, position.id, input));
  }

  template <class Round>
  void loop(Term count, const Round& round) {
    round(term(tracer_.begin_loop(count.id)));
    tracer_.end();
  }
  template <class Round>
  void loop(Term first, int64_t end, const Round& round) {
    loop(index(end) - first, [&](Term done) { round(first + done); });
  }

  /// Unless `pivot` is positive, reports this matrix and that row, and leaves the loop.
  void require_positive(Term pivot, Term row) {
    const StepId fails =
        tracer_.add(SHUNT_OP_EQUAL, boolean, (pivot > zero()).id, tracer_.literal(boolean, 0));
    tracer_.begin_if(fails);
    const Term matrix =
        term(tracer_.add(SHUNT_OP_COUNTER, int64, static_cast<int32_t>(named_.inputs.size())));
    tracer_.apply(SHUNT_OP_REPORT, ((matrix * named_.extents[1]) + row.as(int64) + 1).id);
    tracer_.apply(SHUNT_OP_BREAK, fails);
    tracer_.end();
  }

  std::shared_ptr<const Kernel> finish(Term result) && {
    Body body = std::move(tracer_).finish({result.id});
    kernel_.steps = std::move(body.steps);
    kernel_.steps.push_back(
        {SHUNT_OP_RESULT, static_cast<shunt_dtype>(named_.dtype), {body.results[0], -1, -1}});
    return std::make_shared<const Kernel>(std::move(kernel_));
  }

 private:
  Term term(StepId id) { return {&tracer_, id}; }

  const Kernel& named_;
  Kernel kernel_;
  Tracer tracer_;
};

}  // namespace

std::shared_ptr<const Kernel> lower_product(const Kernel& product) {
  if (is_short(product.dtype)) return nullptr;
  // The output's axes from its slowest to its fastest, and last the inner one, along which it stands still.
  std::vector<size_t> order(product.extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](size_t axis) { return product.outputs[0].strides[axis]; });
  const auto reordered = [&](const Operand& operand) {
    Operand moved{.value = operand.value, .offset = operand.offset};
    for (const size_t axis : order) moved.strides.push_back(operand.strides[axis]);
    return moved;
  };
  Kernel kernel = program_for(product);
  for (const size_t axis : order) kernel.extents.push_back(product.extents[axis]);
  kernel.inputs = {reordered(product.inputs[0]), reordered(product.inputs[1])};
  kernel.outputs = {{reordered(product.outputs[0])}};
  const auto dtype = static_cast<shunt_dtype>(product.dtype);
  kernel.steps = {{SHUNT_OP_INPUT, dtype, {0, -1, -1}},
                  {SHUNT_OP_INPUT, dtype, {1, -1, -1}},
                  {SHUNT_OP_MULTIPLY, dtype, {0, 1, -1}}};
  kernel.reduction = SHUNT_REDUCE_SUM;
  kernel.reduced_rank = 1;
  return std::make_shared<const Kernel>(std::move(kernel));
}

// Gauss's elimination with LAPACK's choice of pivots, on the matrix with its right-hand sides beside it.
std::shared_ptr<const Kernel> lower_solve(const Kernel& solve) {
  const int64_t n = solve.extents[1];
  const int64_t sides = solve.extents[solve.inputs[1].axes[1]];
  const int64_t width = n + sides;
  MatrixProgram code(solve);
  const Term m = code.array(n * width);
  const Term x = code.array(sides * n);
  const auto at = [&](Term row, Term column) { return (row * width) + column; };
  code.loop(code.index(n), [&](Term i) {
    code.loop(code.index(n), [&](Term j) { m.set(at(i, j), code.read(0, i, j)); });
    code.loop(code.index(sides), [&](Term side) { m.set(at(i, side + n), code.read(1, side, i)); });
  });
  code.loop(code.index(n), [&](Term p) {
    const Term largest = code.variable(m[at(p, p)].through(SHUNT_OP_ABS));
    const Term its_row = code.variable(p);
    code.loop(p + 1, n, [&](Term i) {
      const Term size = m[at(i, p)].through(SHUNT_OP_ABS);
      its_row.set(code.where(size > *largest, i, *its_row));
      largest.set(size.with(SHUNT_OP_MAXIMUM, *largest));
    });
    // What has overflowed into NaN goes on, as it does in LAPACK.
    code.require_positive((*largest).as(boolean).as(solve.dtype), p);
    code.loop(p, width, [&](Term j) {
      const Term lower = m[at(*its_row, j)];
      m.set(at(*its_row, j), m[at(p, j)]);
      m.set(at(p, j), lower);
    });
    code.loop(p + 1, n, [&](Term i) {
      const Term factor = m[at(i, p)] / m[at(p, p)];
      code.loop(p + 1, width, [&](Term j) { m.set(at(i, j), m[at(i, j)] - (factor * m[at(p, j)])); });
    });
  });
  code.loop(code.index(sides), [&](Term side) {
    code.loop(code.index(n), [&](Term done) {
      const Term i = code.index(n - 1) - done;
      const Term rest = code.variable(m[at(i, side + n)]);
      code.loop(i + 1, n, [&](Term j) { rest.set(*rest - (m[at(i, j)] * x[(side * n) + j])); });
      x.set((side * n) + i, *rest / m[at(i, i)]);
    });
  });
  return std::move(code).finish(x);
}

std::shared_ptr<const Kernel> lower_cholesky(const Kernel& cholesky) {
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
  return std::move(code).finish(l);
}

}  // namespace shunt
