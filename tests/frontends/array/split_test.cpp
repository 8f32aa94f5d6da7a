// Kernels that are spread over several devices. The numbers are whole, so any order of adding gives the same.
#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

/// Every device of this machine, and with more than two, also all but the CPU.
std::vector<std::string> device_groups() {
  setenv("POCL_DEVICES", "pthread pthread", 0);
  const std::vector<std::string> ids = device_ids();
  std::string others;
  for (const std::string& id : std::span(ids).subspan(1)) others += (others.empty() ? "" : ",") + id;
  if (ids.size() > 2) return {"cpu," + others, others};
  return {"cpu," + others};
}

class Spread : public testing::TestWithParam<std::string> {
 protected:
  static Array matrix(int64_t rows, int64_t columns, unsigned seed = 1) {
    const std::vector<int> whole = random_values<int>(static_cast<size_t>(rows * columns), -99, 99, seed);
    return asarray(std::vector<double>(whole.begin(), whole.end()), {rows, columns});
  }

  template <class Formula>
  static void expect_as_on_the_cpu(const Formula& formula) {
    const auto values_on = [&](const std::string& devices) {
      const Placement on(devices);
      return astype(formula(), float64).template to_vector<double>();
    };
    const std::vector<double> expected = values_on("cpu");
    const std::map<std::string, uint64_t> before = splits();
    EXPECT_TRUE(values_on(GetParam()) == expected);
    std::map<std::string, uint64_t> after = splits();
    for (const std::string& id : device_ids()) {
      const bool is_in_group = GetParam().find(id) != std::string::npos && GetParam() != "cpu,";
      EXPECT_EQ(after[id] > (before.contains(id) ? before.at(id) : 0), is_in_group) << id << "\n"
                                                                                    << to_table(report());
    }
  }

 private:
  static std::map<std::string, uint64_t> splits() {
    std::map<std::string, uint64_t> calls;
    for (const Report::Operation& row : report().operations)
      calls[row.device] += row.reason.find("split over") != std::string::npos ? row.calls : 0;
    return calls;
  }
};
INSTANTIATE_TEST_SUITE_P(DeviceGroups, Spread, testing::ValuesIn(device_groups()));

TEST_P(Spread, ElementwiseWorkWithAnyViewsAndItsOwnIndices) {
  const Array x = matrix(401, 323);
  expect_as_on_the_cpu([&] {
    return x[Slice{1}] - flip(x)[Slice{0, -1}] + matrix_transpose(reshape(x, {323, 401}))[Slice{1}] + x[0] +
           expand_dims(arange(400), 1);
  });
}

TEST_P(Spread, ReductionsAlongEitherAxisAndOfEverything) {
  const Array x = matrix(401, 323);
  expect_as_on_the_cpu([&] { return sum(x * x, 0); });
  expect_as_on_the_cpu([&] { return argmax(x * x, 1); });
  expect_as_on_the_cpu([&] { return min(x * x * x); });
}

TEST_P(Spread, AProductOfFactorsWhoseLaterPartAloneWouldOverflow) {
  constexpr size_t columns = 323;
  std::vector<double> factors(401 * columns, 1);
  std::fill_n(factors.begin(), columns, 0x1p-1000);
  std::fill_n(factors.rbegin(), 2 * columns, 0x1p900);
  const Array x = asarray(factors, {401, columns});
  expect_as_on_the_cpu([&] { return prod(x * x[{1, 0}], 0); });
  const Placement on(GetParam());
  EXPECT_TRUE(has_elements<double>(prod(x, 0), [](size_t) { return 0x1p800; }));
}

TEST_P(Spread, ProductsAlongTheirLongerSide) {
  const Array a = matrix(391, 130);
  const Array b = matrix(150, 130, 2);
  expect_as_on_the_cpu([&] { return matmul(a, matrix_transpose(b)); });
  expect_as_on_the_cpu(
      [&] { return matmul(b[{Slice{}, Slice{3, -3}}], matrix_transpose(a[{Slice{}, Slice{6}}])); });
}

TEST_P(Spread, TopKOfManyRowsAndOfAFewLongOnesWithTies) {
  for (const Array& x : {matrix(101, 323), matrix(3, 40'001)}) {
    expect_as_on_the_cpu([&] {
      const auto [values, indices] = topk(x, 300);
      return (values * 1e6) + indices;
    });
  }
}

TEST_P(Spread, AMapAndItsMistakes) {
  std::vector<int64_t> indices = random_values<int64_t>(100'003, 0, 3);
  const Array table = asarray({5.0, 6.0, 7.0});
  const auto look_up = [&] { return map([&](auto i) { return LocalArray(2, table[i]); }, asarray(indices)); };
  expect_as_on_the_cpu(look_up);
  const Placement on(GetParam());
  for (const size_t place : {7, 100'002}) {
    indices[place] = 3;
    EXPECT_ERROR(eval(look_up()), "3 is out of range");
    indices[place] = 0;
  }
}

TEST(Explain, NamesEachKernelAndRunsNone) {
  const Array x = asarray(std::vector(10'000, 1.0), {100, 100});
  const uint64_t before = kernels_run("cpu");
  const Explanation explanation = explain(sum(matmul(x, x), 0));
  EXPECT_THAT(explanation.text,
              testing::ContainsRegex("#1 gemm float64 \\(100, 100, 100\\).*\n#2 fused .* #1 +cpu"));
  EXPECT_THAT(explanation.graphviz, testing::HasSubstr("k0 -> k1"));
  EXPECT_EQ(kernels_run("cpu"), before);
}

}  // namespace
}  // namespace shunt::test
