#include <complex>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

class Strided : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Strided);

TEST(StridedMemory, IsBorrowedWithItsOwnerAndWrittenAroundItsGaps) {
  auto owner = std::make_shared<std::vector<uint32_t>>(std::vector<uint32_t>{0, 1, 2, 3, 4, 5});
  const std::weak_ptr<void> alive = owner;
  Array turned = borrow_strided({&(*owner)[2], uint32, {3, 2}, {-1, 3}}, owner);
  owner.reset();
  std::vector<uint32_t> target(12, 9);
  copy_to_strided(turned + 10, {target.data(), uint32, {3, 2}, {4, 2}});
  EXPECT_THAT(target, ElementsAre(12, 9, 15, 9, 11, 9, 14, 9, 10, 9, 13, 9));
  EXPECT_FALSE(alive.expired());
  turned = {};
  EXPECT_TRUE(alive.expired());
  EXPECT_ERROR(borrow_strided({target.data(), uint32, {3, 2}, {1}}), "needs a stride for each axis");
  EXPECT_ERROR(borrow_strided({target.data(), uint32, {3}, {INT64_MAX}}), "larger than any machine's");
}

/// Memory in which each element is to get its row-major number, times the factor. The gaps hold -1.
template <class T>
struct Gapped {
  Gapped(const Shape& shape, const std::vector<int64_t>& strides, T factor) {
    int64_t first = 0;
    int64_t reach = 1;
    int64_t count = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      first += std::max<int64_t>(0, -strides[axis]) * (shape[axis] - 1);
      reach += std::abs(strides[axis]) * (shape[axis] - 1);
      count *= shape[axis];
    }
    expected = found = std::vector<T>(static_cast<size_t>(reach) + 9, T(-1));
    for (int64_t index = 0; index < count; ++index) {
      int64_t place = first;
      for (int64_t axis = std::ssize(shape) - 1, rest = index; axis >= 0; rest /= shape[axis--])
        place += rest % shape[axis] * strides[axis];
      expected[place] = factor * T(static_cast<float>(index));
    }
    memory = {&found[first], dtype_of<T>(), shape, strides};
    numbers = reshape(arange(count, float32), shape);
  }

  std::vector<T> found;
  std::vector<T> expected;
  StridedMemory memory{};
  Array numbers;
};

TEST_P(Strided, ALargeResultIsWrittenAroundGapsOfAnyKind) {
  const std::pair<Shape, std::vector<int64_t>> forms[]{{{700, 500}, {503, 1}},
                                                       {{350'000}, {3}},
                                                       {{500, 700}, {-2, 1003}},
                                                       {{7, 100, 500}, {60'000, 502, 1}},
                                                       {{7, 1, 50'000}, {-200'001, 5, 2}},
                                                       {{35'000, 2, 5}, {40, 12, 2}}};
  for (const auto& [shape, strides] : forms) {
    const auto expect_right = [&](auto factor, const char* way, const auto& write) {
      Gapped target(shape, strides, factor);
      write(target.numbers * factor, target.memory);
      EXPECT_TRUE(target.found == target.expected) << way << " " << to_string(shape);
    };
    const auto as_it_is_computed = [](Array x, const StridedMemory& to) {
      copy_to_strided(std::move(x), to);
    };
    expect_right(2.0F, "as it is computed", as_it_is_computed);
    expect_right(std::complex(2.0F, 3.0F), "complex", as_it_is_computed);
    expect_right(2.0F, "with other axes", [](const Array& x, const StridedMemory& to) {
      const Array turned = matrix_transpose(reshape(x, {-1, 14})) + 0;
      eval(turned);
      copy_to_strided(reshape(matrix_transpose(turned) + 0, to.shape), to);
    });
    expect_right(2.0F, "and kept", [](const Array& x, const StridedMemory& to) {
      copy_to_strided(x, to);
      EXPECT_EQ(max(x).item<float>(), 2 * (x.size() - 1));
    });
    expect_right(2.0F, "over what it reads", [](const Array& x, const StridedMemory& to) {
      copy_to_strided(x - 1, to);
      copy_to_strided(borrow_strided(to) + 1, to);
    });
  }
}

// A copy would stay in the pool's cache, which holds nothing of this size.
TEST_P(Strided, NoCopyOfTheResultIsMadeOnTheHost) {
  const Shape shape{23, 500, 1000};
  std::vector<float> memory(size_t{23} * 502 * 1002);
  const uint64_t before = stats().front().cached_bytes;
  copy_to_strided(broadcast_to(arange(1000, float32), shape) + 2,
                  {memory.data(), float32, shape, {int64_t{502} * 1002, 1002, 1}});
  EXPECT_EQ(stats().front().cached_bytes, before);
  EXPECT_EQ(memory[(size_t{22} * 502 * 1002) + (size_t{499} * 1002) + 999], 1001);
}

}  // namespace
}  // namespace shunt::test
