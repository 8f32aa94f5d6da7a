// A matrix in compressed sparse rows times a dense one.
#pragma once

#include "core/expressions/calls.hpp"
#include "core/operations/matrix_program.hpp"

namespace shunt {

enum CsrAxis : size_t { csr_rows, csr_sides, csr_entries, csr_columns, csr_starts };

/// Each element of the program is one of the result. The mode is the indices' width in bytes.
inline std::shared_ptr<const Kernel> lower_csr_product(const Kernel& product) {
  Kernel kernel = program_for(product);
  const int64_t sides = product.extents[csr_sides];
  kernel.extents = {product.extents[csr_rows], sides};
  kernel.outputs = {{{product.outputs[0].value, {sides, 1}}}};
  for (const Operand& input : product.inputs)
    kernel.inputs.push_back({.value = input.value, .strides = {0, 0}, .is_table = true});
  kernel.counters = {{.strides = {1, 0}}, {.strides = {0, 1}}};
  kernel.scalars = {{.integer = sides}};

  Tracer tracer;
  const auto term = [&](shunt_opcode opcode, int32_t number) {
    return Term{&tracer, tracer.add(opcode, int64, number)};
  };
  const auto read = [&](int32_t table, DType dtype, Term position) {
    return Term{&tracer, tracer.add(SHUNT_OP_GATHER, dtype, position.id, table)};
  };
  const DType index_type = product.modes == "4" ? int32 : int64;
  const Term row = term(SHUNT_OP_COUNTER, 0);
  const Term first = read(0, index_type, row).as(int64);
  const Term count = read(0, index_type, row + 1).as(int64) - first;
  const Term sum{&tracer, tracer.variable(tracer.literal(product.dtype, 0))};
  const Term done{&tracer, tracer.begin_loop(count.id)};
  // A backend may compute a round for the elements that skip it, so even then the position is in range.
  const Term entry = (first + done).with(SHUNT_OP_MINIMUM, term(SHUNT_OP_SCALAR, 1));
  const Term position =
      (read(1, index_type, entry).as(int64) * term(SHUNT_OP_SCALAR, 0)) + term(SHUNT_OP_COUNTER, 1);
  sum.set(*sum + (read(2, product.dtype, entry) * read(3, product.dtype, position)));
  tracer.end();
  kernel.scalars.push_back({.integer = product.extents[csr_entries] - 1});
  const StepId result = (*sum).id;
  kernel.steps = std::move(tracer).finish({result}).steps;
  return std::make_shared<const Kernel>(std::move(kernel));
}

inline double csr_product_work(const Kernel& kernel) {
  const auto size = [&](size_t axis) { return static_cast<double>(kernel.extents[axis]); };
  return (size(csr_entries) * (8 + (2 * size(csr_sides)))) + (size(csr_rows) * size(csr_sides));
}

inline constexpr Operation csr_product_operation{.name = SHUNT_OPERATION_CSR_PRODUCT,
                                                 .kind = Operation::Kind::array,
                                                 .rate = Operation::Rate::of_programs,
                                                 .work = csr_product_work,
                                                 .lower = lower_csr_product,
                                                 .order_varies = true,
                                                 .needs_dense_inputs = true,
                                                 .needs_real_inputs = true};

namespace expression {

inline Expression csr_product(const Expression& starts, const Expression& columns, const Expression& values,
                              const Expression& x) {
  CallBuilder call(csr_product_operation, x.dtype(),
                   {starts.shape[0] - 1, x.shape[1], values.shape[0], x.shape[0], starts.shape[0]});
  call.kernel().modes = std::to_string(bytes_of(starts.dtype()));
  call.add_input(starts, {csr_starts});
  call.add_input(columns, {csr_entries});
  call.add_input(values, {csr_entries});
  call.add_input(x, {csr_columns, csr_sides});
  call.add_output(x.dtype(), {csr_rows, csr_sides});
  return std::move(call).finish().front();
}

}  // namespace expression

}  // namespace shunt
