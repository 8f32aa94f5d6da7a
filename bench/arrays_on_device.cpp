#include <numeric>

#include "arrays.hpp"
#include "black_scholes.hpp"
#include "comparison.hpp"
#include "nbody.hpp"

using namespace shunt;

namespace {

Array drawn(const Shape& shape) {
  static random::Generator generator(1);
  Array x = random::normal(generator, shape, float32);
  eval(x);
  return x;
}

/// A run builds the expression anew, and waits for its value.
Workload evaluating(const std::function<Array()>& build, const std::function<double(const Array&)>& error_of,
                    double bytes = 0) {
  const auto last = std::make_shared<Array>();
  const auto run = [=] {
    *last = {};
    eval(*last = build());
  };
  return {run, [=] { return error_of(*last); }, bytes};
}

double difference(const std::vector<double>& found, const std::vector<double>& expected) {
  double squares = 0;
  for (size_t i = 0; i < expected.size(); ++i) squares += std::pow(found.at(i) - expected[i], 2);
  return std::sqrt(squares / std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
}

Workload chain() {
  constexpr int64_t count = 1 << 26;
  const std::array x{drawn({count}), drawn({count}), drawn({count}), drawn({count})};
  const auto error_of = [=](const Array& result) {
    const auto sample = [](const Array& whole) { return doubles_of(whole[Slice{.step = -1009}]); };
    const std::array v{sample(x[0]), sample(x[1]), sample(x[2]), sample(x[3])};
    std::vector<double> expected(v[0].size());
    for (size_t i = 0; i < expected.size(); ++i) expected[i] = (v[0][i] * v[1][i]) + (v[2][i] * v[3][i]);
    return difference(sample(result), expected) / 1e-6;
  };
  return evaluating([=] { return (x[0] * x[1]) + (x[2] * x[3]); }, error_of, 5.0 * count * sizeof(float));
}

Workload total(std::optional<int64_t> axis) {
  constexpr size_t side = 16'384;
  const Array x = drawn({side, side});
  const auto error_of = [=](const Array& result) {
    const std::vector<float> values = x.to_vector<float>();
    std::vector<double> expected(axis ? side : 1);
    for (size_t i = 0; i < values.size(); ++i)
      expected[axis ? (*axis == 0 ? i % side : i / side) : 0] += values[i];
    return difference(doubles_of(result), expected) / 1e-4;
  };
  return evaluating([=] { return axis ? sum(x, *axis) : sum(x); }, error_of,
                    double{side * side * sizeof(float)});
}

// The first run uploads the options, loads the compiler and compiles. A product starts the device without
// that.
Workload black_scholes() {
  const auto options = std::make_shared<Options>(size_t{1} << 26);
  const Array square = asarray({1.0, 2.0, 3.0, 4.0}, {2, 2});
  eval(matmul(square, square));
  const std::array x{borrow(options->spot), borrow(options->strike), borrow(options->years)};
  return evaluating(
      [=] { return call_price(x[0], x[1], x[2], Options::rate, Options::volatility); },
      [=](const Array& prices) { return options->largest_error(prices.to_vector<double>()) / 1e-10; });
}

Workload nbody() {
  constexpr int64_t count = 65'536;
  const Array positions = drawn({3, count});
  const Array masses = abs(drawn({count}));
  eval(masses);
  const auto error_of = [=](const Array& result) {
    constexpr int64_t step = 257;
    const std::vector<double> p = doubles_of(positions);
    const std::vector<double> m = doubles_of(masses);
    std::vector<double> expected;
    for (size_t body = 0; body < count; body += step)
      std::ranges::copy(plain_acceleration(p, m, body), std::back_inserter(expected));
    return difference(doubles_of(matrix_transpose(result)[Slice{.step = step}]), expected) / 1e-5;
  };
  return evaluating([=] { return accelerations(positions, masses); }, error_of);
}

Workload top_512(int64_t rows, int64_t length) {
  constexpr int64_t k = 512;
  const Array x = drawn({rows, length});
  const auto last = std::make_shared<TopK>();
  const auto run = [=] {
    *last = {};
    *last = topk(x, k);
    eval(last->values, last->indices);
  };
  const auto error = [=] {
    std::vector<double> expected = doubles_of(x[-1]);
    std::ranges::sort(expected, std::greater());
    expected.resize(k);
    const bool is_right = doubles_of(last->values[-1]) == expected &&
                          all(take_along_axis(x, last->indices) == last->values).item<bool>();
    return is_right ? 0 : HUGE_VAL;
  };
  return {run, error, static_cast<double>(x.size()) * sizeof(float)};
}

Workload attention(int64_t rows) {
  constexpr int64_t heads = 8;
  constexpr int64_t width = 512;
  constexpr int64_t capacity = 128;
  const Array q = drawn({heads, width});
  const Array sinks = drawn({heads});
  const Array window = drawn({capacity, width});
  const Array compressed = drawn({rows - capacity, width});
  const Array mask = drawn({rows - capacity});
  const auto error_of = [=](const Array& result) {
    const Array x = astype(concat({window, compressed}), float64);
    const Array scores =
        (matmul(q, matrix_transpose(x)) / std::sqrt(double{width})) + concat({zeros({capacity}), mask});
    const Array weights = softmax(concat({scores, expand_dims(sinks, 1)}, 1));
    return difference(doubles_of(result), doubles_of(matmul(weights[{Slice{}, Slice{0, -1}}], x))) / 1e-5;
  };
  return evaluating(
      [=] {
        return decode_attention(q, sinks,
                                {.window = window, .start = 37, .compressed = compressed, .mask = mask});
      },
      error_of, static_cast<double>(rows) * width * sizeof(float));
}

// Its error is the relative one itself, against the float64 product of the float32 factors.
Workload product(const char* precision, DType dtype) {
  Settings chosen = settings();
  chosen.precision = precision;
  configure(chosen);
  constexpr int64_t side = 4096;
  const std::array x{drawn({side, side}), drawn({side, side})};
  const std::array factors{astype(x[0], dtype), astype(x[1], dtype)};
  eval(factors);
  return evaluating([=] { return matmul(factors[0], factors[1]); },
                    [=](const Array& result) {
                      return difference(doubles_of(result), doubles_of(matmul(astype(x[0], float64), x[1])));
                    });
}

}  // namespace

Workloads device_workloads() {
  Workloads all{{"chain", chain},
                {"sum_rows", [] { return total(1); }},
                {"sum_columns", [] { return total(0); }},
                {"sum_all", [] { return total(std::nullopt); }},
                {"black_scholes", black_scholes},
                {"nbody", nbody},
                {"topk_small", [] { return top_512(32, 32'768); }},
                {"topk_large", [] { return top_512(1024, 131'072); }},
                {"attention_small", [] { return attention(8228); }},
                {"attention_large", [] { return attention(131'072); }}};
  for (const char* precision : {"exact", "tf32", "bf16", "fp16"})
    all[precision] = [=] { return product(precision, float32); };
  for (const DType dtype : {float16, bfloat16}) all[name_of(dtype)] = [=] { return product("exact", dtype); };
  return all;
}
