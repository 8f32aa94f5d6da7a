#include <oneapi/tbb/parallel_for.h>

#include <shunt/shunt.hpp>

#include "arrays.hpp"
#include "black_scholes.hpp"

using namespace shunt;

namespace {

constexpr size_t count = size_t{1} << 26;

template <class Formula>
void fill_in_parallel(std::vector<double>& results, const Formula& formula) {
  tbb::parallel_for(tbb::blocked_range<size_t>(0, results.size(), 1 << 14),
                    [&](const tbb::blocked_range<size_t>& range) {
                      for (size_t i = range.begin(); i < range.end(); ++i) results[i] = formula(i);
                    });
}

Workload black_scholes(bool by_hand) {
  const auto options = std::make_shared<Options>(count);
  const auto prices = std::make_shared<std::vector<double>>(count);
  const auto run = [=] {
    const Options& o = *options;
    if (by_hand) {
      return fill_in_parallel(*prices, [&](size_t i) {
        return call_price(o.spot[i], o.strike[i], o.years[i], Options::rate, Options::volatility);
      });
    }
    call_price(borrow(o.spot), borrow(o.strike), borrow(o.years), Options::rate, Options::volatility)
        .copy_to(*prices);
  };
  return {run, [=] { return options->largest_error(*prices) / 1e-10; }};
}

Workload two_products(bool by_hand) {
  const auto memory = std::make_shared<std::array<std::vector<double>, 5>>();
  for (size_t which = 0; std::vector<double> & values : *memory) {
    values.resize(count);
    fill_in_parallel(values, [&](size_t i) { return static_cast<double>((i + which) % 1000); });
    ++which;
  }
  const auto formula = [&x = *memory](size_t i) { return (x[0][i] * x[1][i]) + (x[2][i] * x[3][i]); };
  const auto run = [=] {
    auto& x = *memory;
    if (by_hand) return fill_in_parallel(x[4], formula);
    ((borrow(x[0]) * borrow(x[1])) + (borrow(x[2]) * borrow(x[3]))).copy_to(x[4]);
  };
  const auto error = [=] {
    double wrong = 0;
    for (size_t i = 0; i < count; ++i) wrong += (*memory)[4][i] == formula(i) ? 0 : 1;
    return wrong;
  };
  return {run, error};
}

Workload five_operations() {
  struct State {
    std::vector<double> a = std::vector<double>(100, 3), b = std::vector<double>(100, 5), result;
    double shift = 0;
  };
  const auto state = std::make_shared<State>();
  const auto run = [=] {
    const Array a = asarray(state->a);
    const Array b = asarray(state->b);
    state->result = ((sqrt((a * b) + 1) - b) * ++state->shift).to_vector<double>();
  };
  return {run, [=] { return std::abs(state->result.at(99) + state->shift); }};
}

}  // namespace

Workloads host_workloads() {
  return {{"host_black_scholes", [] { return black_scholes(false); }},
          {"loop_black_scholes", [] { return black_scholes(true); }},
          {"host_two_products", [] { return two_products(false); }},
          {"loop_two_products", [] { return two_products(true); }},
          {"five_operations", five_operations}};
}
