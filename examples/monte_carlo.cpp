// Prices an Asian call, which pays on the average of a stock's path. The result is the price and its
// standard error.
//
//     monte_carlo [PATHS]
#include "comparison.hpp"

using namespace shunt;

namespace {

constexpr int64_t weeks = 52;
constexpr double spot = 100;
constexpr double strike = 105;
constexpr double rate = 0.03;
constexpr double volatility = 0.25;
constexpr double weekly_drift = (rate - (volatility * volatility / 2)) / weeks;

double weekly_spread() { return volatility / std::sqrt(double{weeks}); }

// The same seed gives the same bits, on any device.
Array shocks_for(int64_t paths) {
  random::Generator generator(2024);
  return random::normal(generator, {paths, weeks});
}

Array price(int64_t paths) {
  const Array path = spot * exp(cumulative_sum(weekly_drift + (weekly_spread() * shocks_for(paths)), 1));
  const Array payoff = std::exp(-rate) * maximum(mean(path, 1) - strike, 0);
  return stack({mean(payoff), shunt::std(payoff) / std::sqrt(static_cast<double>(paths))});
}

// It is handed its random numbers, so its time leaves out the drawing.
std::vector<double> plain_loop(const std::vector<double>& shocks) {
  const auto paths = static_cast<double>(shocks.size()) / weeks;
  double total = 0;
  double squares = 0;
  for (size_t first = 0; first < shocks.size(); first += weeks) {
    double growth = 0;
    double average = 0;
    for (size_t week = 0; week < weeks; ++week) {
      growth += weekly_drift + (weekly_spread() * shocks[first + week]);
      average += spot * std::exp(growth) / weeks;
    }
    const double payoff = std::exp(-rate) * std::max(average - strike, 0.0);
    total += payoff;
    squares += payoff * payoff;
  }
  return {total / paths, std::sqrt(((squares / paths) - std::pow(total / paths, 2)) / paths)};
}

Comparison prepare(int64_t paths) {
  return {[=] { return price(paths); },
          [shocks = doubles_of(shocks_for(paths))] { return plain_loop(shocks); }, 1e-10};
}

}  // namespace

int main(int count, char** arguments) { return compare(count, arguments, 500'000, prepare); }
