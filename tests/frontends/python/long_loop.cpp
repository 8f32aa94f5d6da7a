// A library that uses the arrays, in a process that has imported the Python package.
#include <shunt/functions.hpp>

extern "C" [[gnu::visibility("default")]] int run_a_long_loop() {
  shunt::Array x = shunt::arange(100.0);
  for (int step = 0; step < 2000; ++step) x = x + 1;
  return static_cast<int>(shunt::sum(x).item<double>());
}
