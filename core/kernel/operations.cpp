#include "core/kernel/operations.hpp"

#include <algorithm>
#include <cmath>

#include "core/kernel/custom_operation.hpp"
#include "core/kernel/cuts.hpp"
#include "core/kernel/lowerings.hpp"
#include "core/program/cost.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"

namespace shunt {
namespace {

using enum RoutineArgument::Role;
using Arguments = std::vector<RoutineArgument>;
using Modes = std::string_view;
using Pieces = Operation::Pieces;

// A thin product waits for memory. Counting its bytes as work lets one curve serve every shape.
constexpr double flops_per_byte = 8;

Triangle::Side side_of(char uplo) { return uplo == 'U' ? Triangle::Side::upper : Triangle::Side::lower; }

RoutineArgument factor(char trans, RoutineAxis rows, RoutineAxis columns) {
  return trans == 'N' ? RoutineArgument{read, rows, columns} : RoutineArgument{read, columns, rows};
}
RoutineArgument sum(const RoutineCall& call, Triangle::Side side = Triangle::Side::whole) {
  return {call.beta == 0.0 ? written : updated, axis_m, axis_n, side};
}
RoutineArgument square_at_side(const RoutineCall& call) {
  return {read, call.modes[0] == 'L' ? axis_m : axis_n, axis_k, side_of(call.modes[1])};
}
RoutineArgument vector(RoutineArgument::Role role, int64_t length, DType dtype) {
  return {.role = role, .rows = length, .columns = 1, .dtype = dtype};
}
RoutineArgument info() { return vector(written, 1, int32); }

Arguments symm_arguments(const RoutineCall& c) { return {square_at_side(c), {read, axis_m, axis_n}, sum(c)}; }
Arguments syrk_arguments(const RoutineCall& c) {
  return {factor(c.modes[1], axis_n, axis_k), sum(c, side_of(c.modes[0]))};
}
Arguments syr2k_arguments(const RoutineCall& c) {
  const RoutineArgument either = factor(c.modes[1], axis_n, axis_k);
  return {either, either, sum(c, side_of(c.modes[0]))};
}
Arguments triangular_arguments(const RoutineCall& c) {
  return {square_at_side(c), {updated, axis_m, axis_n}};
}

Arguments syevd_arguments(const RoutineCall& c) {
  return {{c.modes[0] == 'V' ? updated : overwritten, c.n, c.n, side_of(c.modes[1]), Triangle::Side::whole},
          vector(written, c.n, real_type_of(c.dtype)),
          info()};
}

Arguments gesdd_arguments(const RoutineCall& c) {
  Arguments arguments{{overwritten, c.m, c.n}, vector(written, c.k, c.dtype)};
  if (c.modes[0] != 'N') {
    arguments.push_back({written, c.m, c.modes[0] == 'A' ? c.m : c.k});
    arguments.push_back({written, c.modes[0] == 'A' ? c.n : c.k, c.n});
  }
  arguments.push_back(info());
  return arguments;
}

double full_product(double m, double n, double k, Modes /*modes*/) { return 2 * m * n * k; }
double half_product(double m, double n, double k, Modes /*modes*/) { return m * n * k; }
// Factorisations reach about half the rate of a product.
double lu_flops(double m, double n) { return 2 * (m * n - std::pow(std::min(m, n), 2) / 3) * std::min(m, n); }
double cholesky_flops(double n) { return 2 * n * n * n / 3; }
double solve_flops(double n, double k) { return 3 * n * n * k; }
double qr_flops(double m, double n) { return 2 * lu_flops(m, n); }
double singular_values_flops(double m, double n) {
  return qr_flops(m, n) + (3 * std::pow(std::min(m, n), 3));
}

double gesdd_flops(double m, double n, double k, Modes modes) {
  const double longer = std::max(m, n);
  const double vectors = (8 * longer * (modes[0] == 'A' ? longer : k) * k) + (4 * k * k * k);
  return singular_values_flops(m, n) + (modes[0] == 'N' ? 0 : vectors);
}

constexpr Operation beside_square(const char* name) {
  return {name, cut_beside_square, Pieces::along_cut, "LU", symm_arguments, full_product};
}
constexpr Operation rank_k(const char* name) {
  return {name, cut_inner, Pieces::none, "UN", syrk_arguments, half_product};
}
constexpr Operation rank_2k(const char* name) {
  return {name, cut_inner, Pieces::none, "UN", syr2k_arguments, full_product};
}

constexpr Operation other_routines[]{
    beside_square("symm"),
    beside_square("hemm"),
    rank_k("syrk"),
    rank_k("herk"),
    rank_2k("syr2k"),
    rank_2k("her2k"),
    {"trmm", cut_beside_square, Pieces::along_cut, "LUNN", triangular_arguments, half_product},
    {"trsm", cut_beside_square, Pieces::along_cut, "LUNN", triangular_arguments, half_product, 0.03},
    {.name = "getrf",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{{updated, c.m, c.n}, vector(written, c.k, int64), info()};
         },
     .flops = [](double m, double n, double, Modes) { return lu_flops(m, n); },
     .launches_per_column = 0.3,
     .serial_seconds = 5e-9},
    {.name = "getrs",
     .usual_modes = "N",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{{read, c.n, c.n}, vector(read, c.n, int64), {updated, c.n, c.k}, info()};
         },
     .flops = [](double, double n, double k, Modes) { return solve_flops(n, k); },
     .launches_per_column = 0.06},
    {.name = "gesv",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{{updated, c.n, c.n}, vector(written, c.n, int64), {updated, c.n, c.k}, info()};
         },
     .flops = [](double, double n, double k, Modes) { return lu_flops(n, n) + solve_flops(n, k); },
     .launches_per_column = 0.35,
     .serial_seconds = 5e-9},
    {.name = "getri",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{vector(read, c.n, int64), {updated, c.n, c.n}, info()};
         },
     .flops = [](double, double n, double, Modes) { return solve_flops(n, n); },
     .launches_per_column = 0.06,
     .serial_seconds = 10e-9,
     .workspace = 1},
    {.name = "potrf",
     .usual_modes = "L",
     .arguments =
         [](const RoutineCall& c) { return Arguments{{updated, c.n, c.n, side_of(c.modes[0])}, info()}; },
     .flops = [](double, double n, double, Modes) { return cholesky_flops(n); },
     .launches_per_column = 0.06,
     .serial_seconds = 3e-9},
    {.name = "potrs",
     .usual_modes = "L",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{{read, c.n, c.n, side_of(c.modes[0])}, {updated, c.n, c.k}, info()};
         },
     .flops = [](double, double n, double k, Modes) { return solve_flops(n, k); },
     .launches_per_column = 0.06},
    {.name = "posv",
     .usual_modes = "L",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{{updated, c.n, c.n, side_of(c.modes[0])}, {updated, c.n, c.k}, info()};
         },
     .flops = [](double, double n, double k, Modes) { return cholesky_flops(n) + solve_flops(n, k); },
     .launches_per_column = 0.1,
     .serial_seconds = 3e-9},
    {.name = "syevd",
     .usual_modes = "VL",
     .arguments = syevd_arguments,
     .flops = [](double, double n, double, Modes modes) { return (modes[0] == 'V' ? 8 : 3) * n * n * n; },
     .launches_per_column = 1.1,
     .serial_seconds = 50e-9,
     .passes_per_column = 1.0 / 6,
     .workspace = 4,
     .has_job_mode = true,
     .has_many_answers = true,
     .finds_spectrum = true},
    {.name = "geqrf",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{{updated, c.m, c.n}, vector(written, c.k, c.dtype), info()};
         },
     .flops = [](double m, double n, double, Modes) { return qr_flops(m, n); },
     .launches_per_column = 0.4,
     .serial_seconds = 15e-9,
     .workspace = 1},
    {.name = "orgqr",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{vector(read, c.k, c.dtype), {updated, c.m, c.n}, info()};
         },
     .flops = [](double m, double n, double k,
                 Modes) { return 2 * k * ((4 * m * n) - (2 * (m + n) * k) + (4 * k * k / 3)); },
     .launches_per_column = 0.1,
     .serial_seconds = 15e-9,
     .workspace = 1},
    {.name = "gesdd",
     .usual_modes = "S",
     .arguments = gesdd_arguments,
     .flops = gesdd_flops,
     .launches_per_column = 2.5,
     .serial_seconds = 100e-9,
     .passes_per_column = 2.0 / 3,
     .workspace = 8,
     .has_job_mode = true,
     .has_many_answers = true,
     .finds_spectrum = true},
    {.name = "gelsd",
     .arguments =
         [](const RoutineCall& c) {
           return Arguments{{overwritten, c.m, c.n},
                            {updated, std::max(c.m, c.n), c.k},
                            vector(written, std::min(c.m, c.n), c.dtype),
                            info()};
         },
     .flops = [](double m, double n, double k,
                 Modes) { return singular_values_flops(m, n) + (8 * m * n * k); },
     .launches_per_column = 2.5,
     .serial_seconds = 80e-9,
     .passes_per_column = 2.0 / 3,
     .workspace = 8,
     .finds_spectrum = true},
};

double real_of(int64_t extent) { return static_cast<double>(extent); }

double fused_work(const Kernel& kernel) {
  constexpr double storing_or_reducing = 1;
  return (storing_or_reducing + cost_of(kernel.steps, kernel.scalars).flops) *
         real_of(element_count(kernel.extents));
}

double lowered_work(const Kernel& kernel) { return fused_work(*kernel.lowered); }

double elements_of(const Kernel& kernel, const Operand& operand) {
  double elements = 1;
  for (size_t i = 0; i < operand.rank; ++i) elements *= real_of(kernel.extents[operand.axes[i]]);
  return elements;
}

double traffic_as_work(const Kernel& kernel) {
  double elements = 0;
  for (const Operand& input : kernel.inputs) elements += elements_of(kernel, input);
  for (const Output& output : kernel.outputs) elements += elements_of(kernel, output);
  return flops_per_byte * static_cast<double>(bytes_of(kernel.dtype)) * elements;
}

double batch_work(const Kernel& kernel) {
  return (2 * real_of(element_count(kernel.extents))) + traffic_as_work(kernel);
}

double topk_work(const Kernel& kernel) {
  const double k = real_of(kernel.extents[kernel.outputs[0].axes[1]]);
  return (8 * elements_of(kernel, kernel.inputs[0])) +
         (40 * elements_of(kernel, kernel.outputs[0]) * std::log2(k + 1));
}

double attention_work(const Kernel& kernel) {
  const double heads = real_of(kernel.extents[kernel.inputs[0].axes[1]]);
  return 2 * heads * (elements_of(kernel, kernel.inputs[2]) + elements_of(kernel, kernel.inputs[3]));
}

/// A fused program may use only a part of a value.
double bytes_used(const KernelGraph& graph, const Kernel& kernel, const Operand& operand) {
  const Value& value = graph.values[operand.value];
  auto bytes = static_cast<double>(bytes_of(value.dtype));
  for (size_t axis = 0; axis < kernel.extents.size(); ++axis) {
    if (operand.strides[axis] != 0 || operand.is_table) bytes *= real_of(kernel.extents[axis]);
  }
  return std::min(bytes, static_cast<double>(value.bytes_to_move()));
}

}  // namespace

constinit const Operation fused_operation{SHUNT_OPERATION_FUSED, cut_fused};
constinit const Operation gemm_operation{.name = SHUNT_OPERATION_GEMM,
                                         .cut = cut_gemm,
                                         .pieces = Pieces::independent,
                                         .usual_modes = "NN",
                                         .arguments =
                                             [](const RoutineCall& c) {
                                               return Arguments{factor(c.modes[0], axis_m, axis_k),
                                                                factor(c.modes[1], axis_k, axis_n), sum(c)};
                                             },
                                         .flops = full_product,
                                         .lower = lower_product};

constinit const Operation gemm_batched_operation{.name = SHUNT_OPERATION_GEMM_BATCHED,
                                                 .rated_as = &gemm_operation,
                                                 .work = batch_work,
                                                 .lower = lower_product};
constinit const Operation gemm_widening_operation{
    .name = SHUNT_OPERATION_GEMM_WIDENING, .rated_as = &gemm_operation, .work = batch_work};
constinit const Operation topk_operation{
    .name = SHUNT_OPERATION_TOPK, .rated_as = &fused_operation, .work = topk_work};
constinit const Operation cumulative_sum_operation{
    .name = SHUNT_OPERATION_CUMULATIVE_SUM, .rated_as = &fused_operation, .work = [](const Kernel& kernel) {
      return 10 * real_of(element_count(kernel.extents));
    }};
constinit const Operation decode_attention_operation{
    .name = SHUNT_OPERATION_DECODE_ATTENTION, .rated_as = &fused_operation, .work = attention_work};
constinit const Operation scatter_add_operation{
    .name = SHUNT_OPERATION_SCATTER_ADD,
    .rated_as = &fused_operation,
    .work = [](const Kernel& kernel) { return 40 * elements_of(kernel, kernel.inputs[1]); },
    .order_varies = true};
constinit const Operation solve_batched_operation{.name = SHUNT_OPERATION_SOLVE_BATCHED,
                                                  .rated_as = &fused_operation,
                                                  .work = lowered_work,
                                                  .lower = lower_solve};
constinit const Operation cholesky_batched_operation{.name = SHUNT_OPERATION_CHOLESKY_BATCHED,
                                                     .rated_as = &fused_operation,
                                                     .work = lowered_work,
                                                     .lower = lower_cholesky};

std::span<const Operation* const> routine_operations() {
  static constexpr auto all = [] {
    std::array<const Operation*, std::size(other_routines) + 1> rows{&gemm_operation};
    for (size_t i = 1; i < rows.size(); ++i) rows[i] = &other_routines[i - 1];
    return rows;
  }();
  return all;
}

const Operation& routine_named(std::string_view name) {
  return **std::ranges::find(routine_operations(), name, &Operation::name);
}

const Operation* find_operation(std::string_view name) {
  for (const Operation* each : routine_operations()) {
    if (each->name == name) return each;
  }
  for (const Operation* each :
       {&fused_operation, &gemm_batched_operation, &gemm_widening_operation, &topk_operation,
        &cumulative_sum_operation, &decode_attention_operation, &scatter_add_operation,
        &solve_batched_operation, &cholesky_batched_operation}) {
    if (each->name == name) return each;
  }
  return nullptr;
}

bool is_product(const Operation& operation) {
  return &operation == &gemm_operation || operation.rated_as == &gemm_operation;
}

bool is_float32_product(const Kernel& kernel) {
  const std::string_view name = kernel.operation->name;
  return kernel.dtype == float32 &&
         (name == gemm_operation.name || name == gemm_batched_operation.name || name == "syrk");
}

double work_of(const Kernel& kernel) {
  if (kernel.is_fused()) return fused_work(kernel);
  if (kernel.operation->work != nullptr) return kernel.operation->work(kernel);
  const Shape& extents = kernel.extents;
  const double flops = kernel.operation->flops(real_of(extents[axis_m]), real_of(extents[axis_n]),
                                               real_of(extents[axis_k]), kernel.modes);
  return ((is_complex(kernel.dtype) ? 4 : 1) * flops) + traffic_as_work(kernel);
}

double square_gemm_flops(double work, DType dtype) {
  // Solves work = 2 n^3 + 3 n^2 c for n, by an iteration that gains a factor of two or more each round.
  const double c = flops_per_byte * static_cast<double>(bytes_of(dtype));
  double n = std::cbrt(work / 2);
  for (int round = 0; round < 20; ++round) n = std::sqrt(work / ((2 * n) + (3 * c)));
  return 2 * n * n * n;
}

std::string description_of(const Kernel& kernel) {
  if (CustomOperation::of(kernel) != nullptr) {
    std::string text = std::string(kernel.name()) + " " + name_of(kernel.dtype);
    const std::vector<TensorType> operands = CustomOperation::operands_of(kernel);
    for (const TensorType& input : std::span(operands).first(kernel.inputs.size()))
      text += " " + to_string(input.shape);
    return text;
  }
  const Shape& all = kernel.extents;
  const Shape sizes =
      kernel.operation->arguments != nullptr ? Shape{all[axis_m], all[axis_n], all[axis_k]} : all;
  const std::string steps = kernel.is_fused() ? " in " + std::to_string(kernel.steps.size()) + " steps" : "";
  return std::string(kernel.name()) + " " + name_of(kernel.dtype) + " " + to_string(sizes) + steps;
}

std::string timing_class_of(const Kernel& kernel, Form form) {
  constexpr std::array forms{"", " split", " tiled", " sharded"};
  if (form != Form::whole) return timing_class_of(kernel) + forms.at(static_cast<size_t>(form));
  std::string name = kernel.operation->name;
  if (kernel.is_fused()) return name + " " + std::to_string(kernel.signature());
  if (CustomOperation::of(kernel) != nullptr) return name;
  if (kernel.operation->has_job_mode) name += {' ', kernel.modes[0]};
  if (kernel.precision != SHUNT_PRECISION_EXACT) name += " rounded";
  const auto [least, most] = std::ranges::minmax(std::span(kernel.extents).first(axis_k + 1));
  return most / 8 > least ? name + " thin" : name;
}

bool is_worth_learning(const Kernel& kernel) {
  constexpr double many_elements = 1 << 18;
  double elements = 1;
  for (const int64_t extent : kernel.extents) elements *= real_of(extent);
  return !kernel.is_fused() || elements >= many_elements || kernel.has_loops();
}

double bytes_touched(const KernelGraph& graph, const Kernel& kernel) {
  double bytes = 0;
  for (const Output& output : kernel.outputs) {
    const bool is_whole = kernel.is_fused() && !kernel.writes_a_part;
    bytes += is_whole ? static_cast<double>(graph.values[output.value].bytes())
                      : (output.updates && !kernel.is_fused() ? 2 : 1) * bytes_used(graph, kernel, output);
  }
  for (auto input = kernel.inputs.begin(); input != kernel.inputs.end(); ++input) {
    const bool is_first = std::ranges::find(kernel.inputs, input->value, &Operand::value) == input;
    if (is_first) bytes += bytes_used(graph, kernel, *input);
  }
  return bytes;
}

double workspace_bytes(const KernelGraph& graph, const Kernel& kernel) {
  size_t largest = 0;
  for (const Output& output : kernel.outputs) largest = std::max(largest, graph.values[output.value].bytes());
  return kernel.operation->workspace * static_cast<double>(largest);
}

}  // namespace shunt
