// What only C++ can do with complex and unsigned numbers. tests/frontends/python compares the rest with
// NumPy.
#include <complex>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;
using Wide = std::complex<double>;

class WideTypes : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(WideTypes);

TEST_P(WideTypes, AMapKeepsComplexNumbersInVariablesAndReadsThemFromTables) {
  const std::vector<Wide> coefficients{{1, 2}, {0, -1}, {3, 0}, {-2, 5}};
  const std::vector<Wide> points{{0, 0}, {0, 1}, {2, -1}, {-1, 3}};
  const Array table = asarray(coefficients);
  const Array found = map(
      [&](Traced z) {
        Traced total = Wide(0, 1);
        for (auto i : range(4)) total = (total * z) + table[i];
        return conj(total);
      },
      asarray(points));
  std::vector<Wide> expected;
  for (const Wide z : points) {
    Wide total(0, 1);
    for (const Wide each : coefficients) total = (total * z) + each;
    expected.push_back(std::conj(total));
  }
  EXPECT_EQ(found.to_vector<Wide>(), expected);
}

TEST_P(WideTypes, AMapWidensAnUnsignedNumberWithNoSign) {
  const Array table = arange(70'000);
  const Array found = map(
      [&](Traced index, Traced large) {
        Traced total = 0;
        for (auto i : range(2)) {
          when(i == 1, [&] { total = large; });
        }
        return total + table[index];
      },
      asarray<uint16_t>({1, 65'535}), asarray<uint32_t>({4'000'000'000U, 7}));
  EXPECT_THAT(found.to_vector<int64_t>(), ElementsAre(4'000'000'001, 65'542));
}

TEST_P(WideTypes, ALargeComplexFormulaIsRightInEveryTile) {
  constexpr int64_t count = 3'000'001;
  std::vector<std::complex<float>> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = {static_cast<float>(i % 1000), static_cast<float>(i % 7)};
  std::vector<std::complex<float>> found(count);
  (flip(borrow(values)) * Wide(0, 2)).copy_to(found);
  int64_t wrong = 0;
  for (int64_t i = 0; i < count; ++i)
    wrong += found[i] != values[count - 1 - i] * std::complex<float>(0, 2) ? 1 : 0;
  EXPECT_EQ(wrong, 0);
}

TEST_P(WideTypes, TransformsSparseProductsAndMasksRunFromCpp) {
  const Array spectrum = fft::rfft(asarray({1.0, 2.0, 3.0, 4.0}));
  EXPECT_THAT(spectrum.to_vector<Wide>(), ElementsAre(Wide(10, 0), Wide(-2, 2), Wide(-2, 0)));
  const sparse::Csr matrix(asarray({2.0, 3.0, 4.0}), asarray({2, 0, 0}), asarray({0, 1, 1, 3}), {3, 3});
  const Array product = matmul(matrix, spectrum);
  EXPECT_THAT(product[product != 0].to_vector<Wide>(), ElementsAre(Wide(-4, 0), Wide(70, 0)));
}

}  // namespace
}  // namespace shunt::test
