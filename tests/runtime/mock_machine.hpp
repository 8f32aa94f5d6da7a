#pragma once

#include "core/types/shape.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "tests/fixtures.hpp"
#include "tests/graphs.hpp"

namespace shunt::test {

/// The CPU and the mock plugin, with a cache of their own.
inline Settings mock_settings(const std::string& force = "", const std::string& memory_limit = "") {
  return {.devices = "cpu,mock",
          .force = force,
          .memory_limit = memory_limit,
          .plugin_path = programs_folder() / "mock",
          .cache_dir = scratch_folder(),
          .log = "off"};
}

/// Small whole numbers, so that sums and products are exact in any order.
inline std::vector<double> whole_numbers(int64_t count, int64_t seed = 1) {
  std::vector<double> values(static_cast<size_t>(count));
  for (int64_t i = 0; i < count; ++i)
    values[static_cast<size_t>(i)] = static_cast<double>((((i + seed) * 7919) % 17) - 8);
  return values;
}

inline Expression borrowed(const std::vector<double>& values, const Shape& shape) {
  const size_t bytes = static_cast<size_t>(element_count(shape)) * sizeof(double);
  return expression::data(float64, shape, Storage::borrowing(values.data(), bytes), {.is_borrowed = true});
}

inline std::vector<double> read(Runtime& runtime, const Expression& result) {
  size_t count = 1;
  for (const int64_t extent : result.shape) count *= static_cast<size_t>(extent);
  std::vector<double> values(count);
  runtime.arrays().read(result.node, values.data());
  return values;
}

inline uint64_t calls_on(const Runtime& runtime, const std::string& device,
                         const std::string& operation = "") {
  uint64_t calls = 0;
  for (const Report::Operation& row : runtime.report().operations) {
    if (row.device == device && (operation.empty() || row.name == operation)) calls += row.calls;
  }
  return calls;
}

}  // namespace shunt::test
