#pragma once

#include <cmath>
#include <numbers>
#include <random>
#include <vector>

/// The price of a European call. The same text serves plain numbers and shunt's arrays.
template <class T>
T call_price(const T& spot, const T& strike, const T& years, double rate, double volatility) {
  using std::erf, std::exp, std::log, std::sqrt;
  const auto normal_cdf = [](const T& x) -> T { return 0.5 * (1.0 + erf(x * (1 / std::numbers::sqrt2))); };
  const T spread = volatility * sqrt(years);
  const T d1 = (log(spot / strike) + ((rate + (0.5 * volatility * volatility)) * years)) / spread;
  return (spot * normal_cdf(d1)) - (strike * exp(-rate * years) * normal_cdf(d1 - spread));
}

/// Made-up options, the same in every run.
struct Options {
  static constexpr double rate = 0.02;
  static constexpr double volatility = 0.3;

  explicit Options(size_t count) : spot(count), strike(count), years(count) {
    std::minstd_rand bits(1);
    const auto uniform = [&](double low, double high) {
      return std::lerp(low, high, static_cast<double>(bits()) / std::minstd_rand::max());
    };
    for (size_t i = 0; i < count; ++i) {
      spot[i] = uniform(5, 30);
      strike[i] = uniform(1, 100);
      years[i] = uniform(0.25, 10);
    }
  }

  /// The largest difference between a sample of `prices` and a plain loop's; NaN if there is one.
  [[nodiscard]] double largest_error(const std::vector<double>& prices) const {
    double largest = 0;
    for (size_t i = 0; i < prices.size() && !std::isnan(largest); i += 1 + (prices.size() / 100'003)) {
      const double error = std::abs(prices[i] - call_price(spot[i], strike[i], years[i], rate, volatility));
      if (!(error <= largest)) largest = error;
    }
    return largest;
  }

  std::vector<double> spot;
  std::vector<double> strike;
  std::vector<double> years;
};
