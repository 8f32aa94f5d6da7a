// Prices many options as one fused kernel, on whichever device gets the prices back soonest.
//
//     black_scholes [COUNT [ROUNDS]]
#include "black_scholes.hpp"

#include <chrono>
#include <cstdio>
#include <shunt/shunt.hpp>
#include <string>

int main(int count, char** arguments) try {
  const Options options(count > 1 ? std::stoul(arguments[1]) : size_t{1} << 24);
  const int rounds = count > 2 ? std::stoi(arguments[2]) : 5;
  std::vector<double> prices(options.spot.size());

  for (int round = 1; round <= rounds; ++round) {
    const auto began = std::chrono::steady_clock::now();

    // Nothing runs before copy_to. The array has no name, so it keeps no copy of the prices.
    call_price(shunt::borrow(options.spot), shunt::borrow(options.strike), shunt::borrow(options.years),
               Options::rate, Options::volatility)
        .copy_to(prices);

    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;
    std::printf("round %d: %zu options in %.1f ms\n", round, prices.size(), took.count());
  }

  const double error = options.largest_error(prices);
  std::printf("largest difference from a plain loop: %.1e\n", error);
  return error < 1e-10 ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "black_scholes: %s\n", failure.what());
  return 1;
}
