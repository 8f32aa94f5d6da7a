#pragma once

#include <cmath>
#include <limits>
#include <random>
#include <shunt/shunt.hpp>

#include "tests/fixtures.hpp"

namespace shunt::test {

inline std::vector<std::string> device_ids() {
  std::vector<std::string> ids;
  for (const DeviceInfo& device : devices()) ids.push_back(device.id);
  return ids;
}

inline uint64_t kernels_run(const std::string& device) {
  uint64_t calls = 0;
  for (const Report::Operation& row : report().operations) calls += row.device == device ? row.calls : 0;
  return calls;
}

/// Forces a test's work onto one device, and fails the test if any of it ran elsewhere.
class OnEveryDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    force(GetParam());
    here_before_ = kernels_run(GetParam());
    on_cpu_before_ = kernels_run("cpu");
  }

  void TearDown() override {
    force("");
    EXPECT_GT(kernels_here(), 0);
    EXPECT_TRUE(GetParam() == "cpu" || kernels_run("cpu") == on_cpu_before_) << to_table(report());
  }

  [[nodiscard]] uint64_t kernels_here() const { return kernels_run(GetParam()) - here_before_; }
  void expect_on_cpu(uint64_t kernels) { on_cpu_before_ += kernels; }
  void allow_the_cpu() { on_cpu_before_ = kernels_run("cpu"); }

 private:
  static void force(const std::string& device) {
    Settings forced = settings();
    forced.force = device;
    configure(forced);
  }

  uint64_t here_before_ = 0;
  uint64_t on_cpu_before_ = 0;
};

#define RUN_ON_EVERY_DEVICE(Suite)                                                                 \
  INSTANTIATE_TEST_SUITE_P(Devices, Suite, testing::ValuesIn(device_ids()), [](const auto& each) { \
    std::string name = each.param;                                                                 \
    std::erase(name, ':');                                                                         \
    return name;                                                                                   \
  })

template <class T>
std::vector<T> random_values(size_t count, double low, double high, unsigned seed = 1) {
  std::mt19937 bits(seed);
  std::uniform_real_distribution<double> uniform(low, high);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(uniform(bits));
  return values;
}

/// Integers must be equal. Others may be `ulps` units in the last place apart, but NaN, infinities and the
/// sign of zero must agree.
template <class T>
  requires std::is_arithmetic_v<T>
bool agrees(T found, long double expected, double ulps) {
  const auto rounded = static_cast<T>(expected);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(rounded)) return std::isnan(found);
    const long double slack = 1 + (ulps * std::numeric_limits<T>::epsilon());
    if (found == static_cast<T>(expected * slack))
      return std::signbit(found) == std::signbit(rounded);  // it may overflow
    if (std::isfinite(rounded) && rounded != 0) {
      return std::abs(found - rounded) <= ulps * std::numeric_limits<T>::epsilon() * std::abs(rounded);
    }
    if (std::signbit(found) != std::signbit(rounded)) return false;
  }
  return found == rounded;
}

template <DType Type>
bool agrees(ShortFloat<Type> found, long double expected, double ulps) {
  return agrees<float>(found, ShortFloat<Type>(static_cast<double>(expected)),
                       ulps * (Type == float16 ? 0x1p13 : 0x1p16));
}

/// Calls `visit` with a value of the C++ type.
template <class Visitor>
auto in_any_type(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case boolean: return visit(bool{});
    case int32: return visit(int32_t{});
    case int64: return visit(int64_t{});
    case float16: return visit(Float16{});
    case bfloat16: return visit(BFloat16{});
    case float32: return visit(float{});
    default: return visit(double{});
  }
}

/// `expected` gives the element at a row-major index.
template <class T, class Expected>
testing::AssertionResult has_elements(const Array& array, const Expected& expected, double ulps = 0) {
  const std::vector<T> found = array.to_vector<T>();
  for (size_t i = 0; i < found.size(); ++i) {
    if (!agrees(T{found[i]}, static_cast<long double>(expected(i)), ulps)) {
      return testing::AssertionFailure() << name_of(array.dtype()) << " element " << i << " is "
                                         << T{found[i]} << ", not " << expected(i);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace shunt::test
