#include "frontends/numpy/lowering.hpp"

#include <bit>
#include <cstring>
#include <numeric>
#include <shunt/error.hpp>
#include <shunt/shunt.hpp>

#include "core/operations/csr_product.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/bridge.hpp"
#include "frontends/numpy/lowered_ufuncs.hpp"
#include "frontends/numpy/suspects.hpp"

namespace shunt::numpy {
namespace {

bool are_transposes(const Operand& one, const Operand& other) {
  const auto from_the_last = [](const Operand& view, int axis) {
    const int at = view.shape.rank - 1 - axis;
    return at >= 0 ? std::pair(view.shape[at], view.strides[at]) : std::pair<int64_t, int64_t>(1, 0);
  };
  bool are = std::min(one.shape.rank, other.shape.rank) >= 2 && one.memory == other.memory &&
             one.offset == other.offset;
  for (int axis = 0; axis < Extents::most_axes; ++axis)
    are = are && from_the_last(one, axis) == from_the_last(other, axis < 2 ? 1 - axis : axis);
  return are;
}

// NumPy computes one triangle of a matrix times its transpose, and programs rely on the symmetry.
Array mirrored(const Array& product) {
  const Array places = arange(product.shape().back());
  return where(expand_dims(places, -1) <= places, product, matrix_transpose(product));
}

using Kind = Statement::Kind;

Shape shape_of(const Extents& extents) { return std::vector(extents.span().begin(), extents.span().end()); }

/// In the allocation's elements.
detail::Window window_of(const Operand& view) {
  const auto bytes = static_cast<int64_t>(bytes_of(view.memory->dtype));
  detail::Window window{shape_of(view.shape), {}, view.offset / bytes};
  for (const int64_t stride : view.strides.span()) {
    if (stride % bytes != 0) throw Error("a view's elements are not its array's");
    window.strides.push_back(stride / bytes);
  }
  return window;
}

template <class Number>
Number number_in(const Operand& operand) {
  Number number{};
  std::memcpy(&number, operand.number.data(), std::min(sizeof number, bytes_of(operand.dtype)));
  return number;
}

bool may_repeat_one_half(const Operand& x) {
  if (x.memory == nullptr) return (x.dtype == float32 ? number_in<float>(x) : number_in<double>(x)) == 0.5;
  return x.shape.product() == 1 || std::ranges::count(x.strides.span(), 0) > 0;
}

/// Subtracting 0 changes no number, and no sign of a zero.
Array with_trace_of(const Array& x, const Array& result) {
  return result - astype(astype(trace_in(x), real_type_of(result.dtype())), result.dtype());
}

/// The transforms along several axes that NumPy makes one by one.
struct Transform {
  Array input;
  std::string_view kind;
  std::vector<int64_t> axes;
  Shape lengths;
  double factor = 1;

  // In single precision, devices' transforms are less accurate than NumPy's.
  [[nodiscard]] Array result() const {
    const bool is_inverse = kind.starts_with('i');
    const auto function = kind == "fft"    ? fft::fftn
                          : kind == "ifft" ? fft::ifftn
                          : is_inverse     ? fft::irfftn
                                           : fft::rfftn;
    const Array unscaled = function(astype(input, result_type(input.dtype(), float64)), lengths, axes,
                                    is_inverse ? fft::Norm::forward : fft::Norm::backward);
    return factor == 1 ? unscaled : unscaled * factor;
  }
};

Array sparse_product_of(const Array& starts, const Array& columns, const Array& values, const Array& vector) {
  const auto times = [&](const Array& entries, const Array& x) {
    const Array column = reshape(x, {-1, 1});
    return reshape(
        wrap(expression::csr_product(unwrap(starts), unwrap(columns), unwrap(entries), unwrap(column))),
        {-1});
  };
  if (!is_complex(values.dtype())) return times(values, vector);
  const Array a = real(values);
  const Array b = imag(values);
  return make_complex(times(a, real(vector)) - times(b, imag(vector)),
                      times(a, imag(vector)) + times(b, real(vector)));
}

class Lowering {
 public:
  Lowering(const Tape& tape, std::vector<std::optional<Array>> values, bool fuses_complex_products)
      : tape_(tape),
        values_(std::move(values)),
        transforms_(values_.size()),
        suspects_(values_.size()),
        fuses_complex_products_(fuses_complex_products) {}

  LoweredTape run() && {
    std::vector<const Statement*> last_uses(values_.size());
    const auto for_each_allocation = [](const Statement& statement, const auto& visit) {
      for (const Operand& input : statement.inputs()) {
        if (input.memory != nullptr) visit(*input.memory);
      }
      visit(*statement.output.memory);
    };
    for (const Statement& statement : tape_.statements)
      for_each_allocation(statement, [&](const Allocation& each) { last_uses[each.index] = &statement; });
    for (const Statement& statement : tape_.statements) {
      add(statement);
      // The tests come in the program's order, so that none keeps an old array from being overwritten.
      for_each_allocation(statement, [&](const Allocation& each) {
        if (last_uses[each.index] == &statement)
          suspects_.finish(each.index, [this](const Operand& view) { test(view); });
      });
    }
    for (const auto& allocation : tape_.allocations) {
      if (!allocation->is_alive || !allocation->is_written) values_[allocation->index].reset();
    }
    return {std::move(values_), std::move(alarm_)};
  }

 private:
  const Array& value_of(const Allocation& allocation) {
    std::optional<Array>& value = values_[allocation.index];
    return value ? *value : value.emplace(zeros(shape_of(allocation.shape), allocation.dtype));
  }

  Array read(const Operand& operand) {
    return operand.memory != nullptr ? seen_through(value_of(*operand.memory), operand) : number_for(operand);
  }

  void raise_alarm_for(const Array& trace) {
    const Array total = astype(sum(trace), float64);
    alarm_ = alarm_ ? *alarm_ + total : total;
  }
  void test(const Operand& view) { raise_alarm_for(trace_in(read(view))); }

  void write(const Operand& view, const Array& result, bool is_suspect) {
    const Allocation& allocation = *view.memory;
    if (view.dtype != allocation.dtype || view.offset % static_cast<int64_t>(bytes_of(view.dtype)) != 0)
      throw Error("a view has another type than its array");
    suspects_.before_writing(view, [this](const Operand& suspect) { test(suspect); });
    const Array part = broadcast_to(astype(result, view.dtype), shape_of(view.shape));
    if (is_all_of_it(view)) {
      std::vector<int64_t> order(static_cast<size_t>(view.shape.rank));
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, std::greater{},
                        [&](int64_t axis) { return view.strides[static_cast<int>(axis)]; });
      values_[allocation.index] = reshape(std::ranges::is_sorted(order) ? part : permute_dims(part, order),
                                          shape_of(allocation.shape));
    } else {
      values_[allocation.index] = detail::updated_through(value_of(allocation), window_of(view), part);
    }
    transforms_[allocation.index].reset();
    if (is_suspect) suspects_.add(view);
  }

  /// Makes the result hold the traces in the inputs that are not passed on by themselves. Gives whether it
  /// has any.
  bool pass_traces_on(const Statement& statement, std::span<const Array> inputs, unsigned propagating,
                      Array& result) {
    bool has_traces = false;
    for (size_t index = 0; index < inputs.size() && is_inexact(statement.output.dtype); ++index) {
      if (!suspects_.pass_on(statement.operands[index])) continue;
      has_traces = true;
      if ((propagating >> index & 1) == 0) result = with_trace_of(inputs[index], result);
    }
    return has_traces;
  }

  void add_ufunc(const Statement& statement, std::span<const Array> inputs) {
    auto [result, propagating, may_raise_flags, needs_a_test] =
        lower_ufunc(statement.name, inputs, fuses_complex_products_);
    const bool warns = may_raise_flags && statement.warned_flags != 0;
    const std::string_view name = statement.name;
    const Operand& divisor = statement.operands[1];
    // Integers have no way to keep a trace.
    if (warns && !is_inexact(result.dtype()) && (name == "floor_divide" || name == "remainder") &&
        (divisor.memory != nullptr || number_in<uint64_t>(divisor) == 0 ||
         divisor.number[bytes_of(divisor.dtype) - 1] != 0))
      raise_alarm_for(where(inputs[1] == 0 || astype(inputs[1], int64) == -1, NAN, 0.0F));
    // For one exponent of 0.5, some versions of NumPy take a square root, which differs at -0 and -infinity.
    if (name == "power" && is_floating(result.dtype()) && may_repeat_one_half(statement.operands[1])) {
      const Array differs = signbit(inputs[0]) && (inputs[0] == 0 || isinf(inputs[0]));
      raise_alarm_for(where(differs && inputs[1] == 0.5, NAN, 0.0F));
    }
    const bool has_traces = pass_traces_on(statement, inputs, propagating, result);
    write(statement.output, result,
          has_traces || needs_a_test || (warns && is_inexact(statement.output.dtype)));
  }

  void add_copy(const Statement& statement, std::span<const Array> inputs) {
    const DType from = inputs[0].dtype();
    const DType to = statement.output.dtype;
    // What such a number becomes is for the host to say, whether or not NumPy warns of it.
    if (is_floating(from) && is_integer(to))
      raise_alarm_for(where(abs(inputs[0]) < (to == int32 ? 0x1p31 : 0x1p63), 0.0F, NAN));
    Array result = astype(inputs[0], to);
    const bool has_traces = pass_traces_on(statement, inputs, 1, result);
    const bool narrows = is_inexact(from) && real_type_of(from) == float64 && real_type_of(to) == float32;
    write(statement.output, result, has_traces || (narrows && statement.warned_flags != 0));
  }

  void add_reduction(const Statement& statement, Array x) {
    std::vector<int64_t> axes;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if ((statement.axes >> axis & 1) != 0) axes.push_back(axis);
    }
    const std::string_view name = statement.operation;
    const bool has_traces = is_inexact(statement.output.dtype) && suspects_.pass_on(statement.operands[0]);
    if (name == "add") {
      // A device's sum of huge terms that cancel stays finite, where NumPy's overflows.
      const int64_t terms = x.size() / std::max<int64_t>(1, statement.output.shape.product());
      if (is_inexact(x.dtype())) x = with_trace_of(x * terms, x);
      return write(statement.output, sum(x, axes), is_inexact(x.dtype()));
    }
    if (has_traces) x = with_trace_of(x, x);
    const auto function = name == "maximum"       ? max
                          : name == "minimum"     ? min
                          : name == "logical_and" ? all
                                                  : any;
    write(statement.output, function(x, axes, false), has_traces);
  }

  void add_transform(const Statement& statement, const Array& x) {
    const Operand& input = statement.operands[0];
    const int axis = std::countr_zero(statement.axes);
    const std::string_view name = statement.name;
    const int64_t given = statement.output.shape[axis];
    const int64_t length = name == "rfft_n_even"  ? (2 * given) - 2
                           : name == "rfft_n_odd" ? (2 * given) - 1
                                                  : given;
    const bool reads_it_all = input.shape[axis] == (name == "irfft" ? (length / 2) + 1 : length);
    Transform transform{x, name.starts_with("rfft") ? "rfft" : name};
    // A real transform comes first, or its inverse last. Either has the last of the axes.
    const auto& earlier = transforms_[input.memory->index];
    if (earlier && earlier->first.is_the_same_view(input) && reads_it_all &&
        std::ranges::count(earlier->second.axes, axis) == 0 &&
        (name == "fft" ? earlier->second.kind.ends_with("fft") && !earlier->second.kind.starts_with('i')
                       : name.starts_with('i') && earlier->second.kind == "ifft")) {
      transform = earlier->second;
      if (name == "irfft") transform.kind = name;
    }
    transform.axes.insert(name == "irfft" ? transform.axes.end() : transform.axes.begin(), axis);
    transform.lengths.insert(name == "irfft" ? transform.lengths.end() : transform.lengths.begin(), length);
    const Operand& factor = statement.operands[1];
    if (statement.input_count > 1)
      transform.factor *= factor.dtype == float32 ? number_in<float>(factor) : number_in<double>(factor);
    // `irfft` does not read the imaginary parts that symmetry rules out. Testing the transform that it is
    // joined with would compute that, so this tests what that started from.
    const bool is_joined = transform.axes.size() > 1;
    if (reads_it_all && (name != "irfft" || is_joined)) suspects_.pass_on(input);
    if (name == "irfft" && is_joined) raise_alarm_for(trace_in(imag(transform.input)));
    write(statement.output, transform.result(), true);
    transforms_[statement.output.memory->index].emplace(statement.output, std::move(transform));
  }

  void add(const Statement& statement) {
    std::vector<Array> x;
    for (const Operand& input : statement.inputs()) x.push_back(read(input));
    Array result;
    switch (statement.kind) {
      case Kind::ufunc: return add_ufunc(statement, x);
      case Kind::zeros:
      case Kind::copy: return add_copy(statement, x);
      case Kind::reduce: return add_reduction(statement, x[0]);
      case Kind::transform: return add_transform(statement, x[0]);
      case Kind::select: {
        result = where(x[0], x[1], x[2]);
        const bool has_traces = pass_traces_on(statement, x, 0, result);
        return write(statement.output, result, has_traces);
      }
      // Libraries differ in where NaN and infinity spread to, so these are tested whatever `np.errstate`
      // says.
      case Kind::matmul:
        result = matmul(x[0], x[1]);
        if (are_transposes(statement.operands[0], statement.operands[1])) result = mirrored(result);
        pass_traces_on(statement, x, 3, result);
        return write(statement.output, result, true);
      case Kind::take: return write(statement.output, take(x[0], x[1], 0), false);
      // Terms that cancel may overflow in another order.
      case Kind::csr_product:
        return write(statement.output, read(statement.output) + sparse_product_of(x[0], x[1], x[2], x[3]),
                     true);
    }
  }

  const Tape& tape_;
  std::vector<std::optional<Array>> values_;
  std::vector<std::optional<std::pair<Operand, Transform>>>
      transforms_;  ///< of which an allocation holds the result
  Suspects suspects_;
  bool fuses_complex_products_;
  std::optional<Array> alarm_;
};

}  // namespace

Array number_for(const Operand& operand) {
  if (operand.dtype == complex64) return full({}, number_in<std::complex<float>>(operand));
  if (operand.dtype == complex128) return full({}, number_in<std::complex<double>>(operand));
  if (operand.dtype == float32) return full({}, number_in<float>(operand));
  if (operand.dtype == float64) return full({}, number_in<double>(operand));
  if (operand.dtype == boolean) return full({}, operand.number[0] != 0);
  if (is_unsigned(operand.dtype)) return full({}, number_in<uint64_t>(operand), operand.dtype);
  const auto spare_bits = static_cast<int>(64 - (8 * bytes_of(operand.dtype)));
  return full({}, static_cast<int64_t>(number_in<uint64_t>(operand) << spare_bits) >> spare_bits,
              operand.dtype);
}

Array seen_through(const Array& whole, const Operand& view) {
  Array elements = detail::seen_through(whole, window_of(view));
  const auto inside = static_cast<size_t>(view.offset) % bytes_of(whole.dtype());
  if (view.dtype == whole.dtype() && inside == 0) return elements;
  if (!is_complex(whole.dtype()) || view.dtype != real_type_of(whole.dtype()))
    throw Error("a view has another type than its array");
  return inside == 0 ? real(elements) : imag(elements);
}

LoweredTape lower(const Tape& tape, std::vector<std::optional<Array>> values, bool fuses_complex_products) {
  return Lowering(tape, std::move(values), fuses_complex_products).run();
}

}  // namespace shunt::numpy
