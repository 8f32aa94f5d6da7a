#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

class Random : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Random);

// Philox4x32-10's published answer for a counter and a key of zeros begins 6627e8d5 e169c58d.
TEST_P(Random, BeginsWithPhiloxsKnownAnswer) {
  random::Generator first(0);
  random::Generator second = first;
  EXPECT_EQ(random::uniform(first, {}).item<double>(),
            static_cast<double>(0x6627e8d5'e169c58dU >> 11) * 0x1p-53);
  EXPECT_EQ(random::uniform(second, {}, float32).item<float>(), 0x6627e8 * 0x1p-24F);
}

TEST_P(Random, EachDrawAndEachSeedIsNew) {
  random::Generator generator(7);
  random::Generator other(8);
  const Array first = random::uniform(generator, {1000});
  EXPECT_FALSE(any(first == random::uniform(generator, {1000})).item<bool>());
  EXPECT_FALSE(any(first == random::uniform(other, {1000})).item<bool>());
  EXPECT_ERROR(random::normal(generator, {3}, int32), "normal: needs a floating-point type, but got int32");
}

template <class T>
void check_against_the_cpu(Array (*draw)(random::Generator&, const Shape&, DType),
                           const std::string& device) {
  const auto on = [&](const std::string& where, const Indices& part) {
    Settings forced = settings();
    forced.force = where;
    configure(forced);
    random::Generator generator(UINT64_MAX);
    return draw(generator, {1501, 1999}, dtype_of<T>())[part].template to_vector<T>();
  };
  const std::vector<T> whole = on("cpu", ellipsis);
  EXPECT_TRUE(on(device, ellipsis) == whole);
  EXPECT_EQ(on(device, {Slice{}, 7})[1000], whole[(1000 * 1999) + 7]);
}

TEST_P(Random, DrawsTheSameBitsHoweverItIsCut) {
  check_against_the_cpu<float>(random::normal, GetParam());
  check_against_the_cpu<double>(random::normal, GetParam());
  check_against_the_cpu<double>(random::uniform, GetParam());
  expect_on_cpu(3);
}

// Each bound is five standard errors.
TEST_P(Random, HasTheMomentsAndTailsOfItsDistribution) {
  random::Generator generator(1);
  for (const DType dtype : {float32, float64}) {
    const Array z = astype(random::normal(generator, {1'000'000}, dtype), float64);
    eval(z);
    EXPECT_NEAR(mean(z).item<double>(), 0, 0.005);
    EXPECT_NEAR(mean(z * z).item<double>(), 1, 0.007);
    EXPECT_NEAR(mean(abs(z) > 3).item<double>(), 0.0027, 0.00026);
    EXPECT_NEAR(mean(z[Slice{1}] * z[Slice{0, -1}]).item<double>(), 0, 0.005);
  }
  const Array coarse = random::uniform(generator, {100'000}, bfloat16);
  EXPECT_EQ(max(coarse).item<BFloat16>(), 1 - 0x1p-8F);
}

}  // namespace
}  // namespace shunt::test
