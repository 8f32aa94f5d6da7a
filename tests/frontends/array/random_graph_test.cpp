// Random graphs, beside a naive evaluator. Every step is one that IEEE 754 rounds in one way, and sums are of
// small whole numbers, so the two must agree to the bit. SHUNT_TEST_GRAPHS sets how many are tried.
#include <deque>
#include <numeric>

#include "tests/frontends/array/every_device.hpp"
#include "tests/frontends/array/naive.hpp"

namespace shunt::test {
namespace {

/// The same value, both ways.
struct Twin {
  Array array;
  Naive naive;

  [[nodiscard]] const Shape& shape() const { return naive.shape; }
  [[nodiscard]] DType dtype() const { return naive.dtype; }
};

int64_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Twin cast(const Twin& x, DType dtype) {
  return {astype(x.array, dtype),
          {dtype, x.shape(), [&](const Position& at) { return convert(x.naive.at(at), x.dtype(), dtype); }}};
}

/// Of -2 to 2, which any order of adding and multiplying gives the same answer for, or NaN.
Twin tamed(const Twin& given, int bound = 2) {
  const Twin x = given.dtype() == boolean ? cast(given, int32) : given;
  return {trunc(clip(x.array, -bound, bound)),
          {x.dtype(), x.shape(), [&](const Position& at) {
             return std::trunc(std::clamp<Number>(x.naive.at(at), -bound, bound));
           }}};
}

bool goes_before(Number a, Number b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

class Builder {
 public:
  explicit Builder(unsigned seed) : bits_(seed) {}

  const Twin& build() {
    constexpr std::array steps{&Builder::convert_one, &Builder::unary,  &Builder::binary, &Builder::binary,
                               &Builder::binary,      &Builder::select, &Builder::slice,  &Builder::slice,
                               &Builder::permute,     &Builder::refold, &Builder::join,   &Builder::gather,
                               &Builder::replace,     &Builder::reduce, &Builder::reduce, &Builder::scan,
                               &Builder::multiply,    &Builder::rank};
    made_.push_back(below(60) == 0 ? all_pairs() : leaf(some_shape(), some_type()));
    for (int64_t count = 2 + below(9); count > 0; --count) {
      const Twin& x = below(4) > 0 ? made_.back() : any_of(made_);
      made_.push_back(x.shape().empty() ? binary(x) : (this->*any_of(steps))(x));
      if (below(8) == 0) eval(below(2) == 0 ? made_.back().array : sum(made_.back().array));
    }
    // What nothing holds is fused more freely.
    for (size_t i = 0; i + 1 < made_.size(); ++i) {
      if (below(4) > 0) made_[i].array = {};
    }
    return made_.back();
  }

 private:
  int64_t below(int64_t end) { return static_cast<int64_t>(bits_() % static_cast<uint64_t>(end)); }
  template <class Range>
  const Range::value_type& any_of(const Range& range) {
    return range[static_cast<size_t>(below(std::ssize(range)))];
  }
  size_t some_axis(const Twin& x) { return static_cast<size_t>(below(std::ssize(x.shape()))); }
  DType some_type() {
    return any_of(std::array{boolean, int32, int64, float16, bfloat16, float32, float32, float64});
  }
  int64_t some_extent() {
    return below(40) == 0 ? 0 : any_of(std::array{1, 2, 3, 4, 4, 5, 7, 8, 12, 33, 64, 301});
  }

  Shape some_shape() {
    Shape shape;
    for (int64_t rank = below(5); rank > 0 && size_of(shape) < 200; --rank) shape.push_back(some_extent());
    return shape;
  }

  Twin leaf(const Shape& shape, DType dtype) {
    const auto some_number = [&] {
      const bool is_odd = below(30) == 0 && is_floating(dtype);
      return is_odd ? any_of(std::array<double, 5>{std::nan(""), HUGE_VAL, -HUGE_VAL, -0.0, 3e4})
                    : static_cast<double>(below(81) - 40) / 7;
    };
    const Naive doubles(float64, shape, [&, same = some_number(), is_full = below(8) == 0](const Position&) {
      return is_full ? same : some_number();
    });
    const std::vector<double> values(doubles.values.begin(), doubles.values.end());
    if (below(12) == 0) {
      Number next = 0;
      return cast(
          {reshape(arange(size_of(shape)), shape), {int64, shape, [&](const Position&) { return next++; }}},
          dtype);
    }
    const bool is_constant =
        !values.empty() && values[0] != 0 && std::ranges::count(values, values[0]) == std::ssize(values);
    Twin made = cast({is_constant ? full(shape, values[0]) : asarray(values, shape), doubles}, dtype);
    if (!is_constant) {
      made.array = in_any_type(dtype, [&]<class T>(T /*type*/) {
        std::vector<T> typed;
        typed.reserve(values.size());
        for (const Number value : made.naive.values)
          typed.push_back(static_cast<T>(static_cast<double>(value)));
        return asarray(typed, shape);
      });
    }
    return made;
  }

  /// An earlier value or a new one, and the shape that it broadcasts to with `x`.
  std::pair<Twin, Shape> partner_of(const Twin& x) {
    const Twin& earlier = any_of(made_);
    if (earlier.shape() == x.shape()) return {earlier, x.shape()};
    Shape both = x.shape();
    if (both.size() < 4 && below(4) == 0) both.insert(both.begin(), 1);
    Shape own = both;
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] == 1 && size_of(both) < 1500) {
        both[axis] = own[axis] = some_extent();
      } else if (below(3) == 0) {
        own[axis] = 1;
      }
    }
    return {leaf(own, below(2) == 0 ? x.dtype() : some_type()), both};
  }

  /// Large enough to be computed again wherever it is used.
  Twin all_pairs() {
    const Twin x = leaf({256 + below(9), 1}, float32);
    const Twin y = leaf({256 + below(9)}, float32);
    return {x.array - y.array, {float32, {x.shape()[0], y.shape()[0]}, [&](const Position& at) {
                                  return static_cast<float>(x.naive.at(at)) -
                                         static_cast<float>(y.naive.at(at));
                                }}};
  }

  Twin convert_one(const Twin& x) { return cast(x, some_type()); }

  Twin unary(const Twin& given) {
    const Twin x = is_floating(given.dtype()) ? given : cast(given, float32);
    const auto twin = [&](const Array& array, Number (*plain)(Number)) {
      return Twin{array, {x.dtype(), x.shape(), [&](const Position& at) {
                            return convert(plain(x.naive.at(at)), float64, x.dtype());
                          }}};
    };
    switch (below(4)) {
      case 0: return twin(-x.array, [](Number a) { return -a; });
      case 1: return twin(abs(x.array), [](Number a) { return std::abs(a); });
      case 2: return twin(round(x.array), [](Number a) { return std::rint(a); });
      default:
        return twin(sqrt(x.array), [](Number a) -> Number { return std::sqrt(static_cast<double>(a)); });
    }
  }

  Twin binary(const Twin& given) {
    const Twin x = given.dtype() == boolean ? cast(given, int32) : given;
    const std::pair<Twin, Shape> partner = partner_of(x);
    const Twin& y = partner.first;
    const DType dtype = result_type(x.dtype(), y.dtype());
    const auto twin = [&](const Array& array, auto plain) {
      return Twin{
          array,
          {array.dtype(), partner.second, [&](const Position& at) -> Number {
             const Number a = convert(x.naive.at(at), x.dtype(), dtype);
             const Number b = convert(y.naive.at(at), y.dtype(), dtype);
             if (is_floating(dtype))
               return convert(plain(static_cast<double>(a), static_cast<double>(b)), float64, array.dtype());
             __extension__ using Wide = __int128;
             return convert(
                 static_cast<Number>(static_cast<int64_t>(plain(static_cast<Wide>(a), static_cast<Wide>(b)))),
                 int64, array.dtype());
           }}};
    };
    switch (below(6)) {
      case 0: return twin(x.array + y.array, std::plus());
      case 1: return twin(x.array - y.array, std::minus());
      case 2: return twin(x.array < y.array, std::less());
      case 3:
        return twin(maximum(x.array, y.array),
                    [](auto a, auto b) { return a > b || std::isnan(static_cast<double>(a)) ? a : b; });
      case 4:
        if (is_floating(dtype)) return twin(x.array / y.array, std::divides());
        [[fallthrough]];
      default: return twin(x.array * y.array, std::multiplies());
    }
  }

  Twin select(const Twin& x) {
    const std::pair<Twin, Shape> partner = partner_of(x);
    const Twin y = cast(partner.first, x.dtype());
    const Twin condition = leaf(below(2) == 0 ? x.shape() : y.shape(), boolean);
    return {where(condition.array, x.array, y.array),
            {x.dtype(), partner.second,
             [&](const Position& at) { return (condition.naive.at(at) != 0 ? x : y).naive.at(at); }}};
  }

  struct Window {
    std::vector<Index> indices;
    Shape shape;
    Position first, steps;

    [[nodiscard]] Position source_of(Position at) const {
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = first[axis] + (at[axis] * steps[axis]);
      return at;
    }
  };

  Window window_in(const Shape& shape) {
    Window window;
    for (const int64_t extent : shape) {
      const int64_t step = any_of(std::array{1, 1, 1, 1, -1, 2, -3});
      const int64_t skipped = extent == 0 ? 0 : std::min<int64_t>(extent - 1, any_of(std::array{0, 0, 1, 4}));
      const int64_t first = step > 0 ? skipped : extent - 1 - skipped;
      const int64_t count =
          std::max<int64_t>(extent > 0 ? 1 : 0, ((extent - skipped) / std::abs(step)) - below(2));
      const int64_t stop = first + (count * step);
      window.indices.emplace_back(
          Slice{below(2) == 0 ? first : first - extent, stop < 0 ? std::nullopt : std::optional(stop), step});
      window.shape.push_back(count);
      window.first.push_back(first);
      window.steps.push_back(step);
    }
    return window;
  }

  Twin slice(const Twin& x) {
    const Window window = window_in(x.shape());
    return {x.array[window.indices],
            {x.dtype(), window.shape, [&](const Position& at) { return x.naive.at(window.source_of(at)); }}};
  }

  Twin replace(const Twin& x) {
    const Window window = window_in(x.shape());
    const Twin value = leaf(below(3) == 0 ? Shape{} : window.shape, x.dtype());
    Naive after = x.naive;
    for_each_position(window.shape, [&](const Position& at) {
      after.values[after.flat(window.source_of(at))] = value.naive.at(at);
    });
    return {update(x.array, window.indices, value.array), after};
  }

  Twin permute(const Twin& x) {
    Position order(x.shape().size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, bits_);
    Shape shape;
    for (const int64_t axis : order) shape.push_back(x.shape()[axis]);
    return {permute_dims(x.array, order), {x.dtype(), shape, [&](const Position& at) {
                                             Position source(at.size());
                                             for (size_t axis = 0; axis < at.size(); ++axis)
                                               source[order[axis]] = at[axis];
                                             return x.naive.at(source);
                                           }}};
  }

  Twin refold(const Twin& x) {
    Naive refolded = x.naive;
    refolded.shape = {size_of(x.shape())};
    for (const int64_t factor : {2, 3, 4, 1}) {
      if (refolded.shape[0] % factor != 0 || below(2) == 0) continue;
      refolded.shape[0] /= factor;
      refolded.shape.push_back(factor);
    }
    std::ranges::shuffle(refolded.shape, bits_);
    return {reshape(x.array, refolded.shape), refolded};
  }

  Twin join(const Twin& x) {
    const size_t axis = some_axis(x);
    Shape shape = x.shape();
    shape[axis] = below(6);
    const Twin y = below(2) == 0 ? x : leaf(shape, x.dtype());
    shape[axis] = x.shape()[axis] + y.shape()[axis];
    return {concat({x.array, y.array}, axis), {x.dtype(), shape, [&](Position at) {
                                                 if (at[axis] < x.shape()[axis]) return x.naive.at(at);
                                                 at[axis] -= x.shape()[axis];
                                                 return y.naive.at(at);
                                               }}};
  }

  Twin gather(const Twin& x) {
    const size_t axis = some_axis(x);
    const int64_t extent = x.shape()[axis];
    Shape shape = x.shape();
    shape[axis] = extent == 0 ? 0 : below(10);
    const bool is_along = below(2) == 0;
    const Naive chosen(int32, is_along ? shape : Shape{shape[axis]},
                       [&](const Position&) { return static_cast<Number>(below(2 * extent) - extent); });
    Array indices = asarray(std::vector<int32_t>(chosen.values.begin(), chosen.values.end()), chosen.shape);
    if (below(2) == 0) indices = -(-indices);  // then they are checked on the device
    const auto along = static_cast<int64_t>(axis);
    return {is_along ? take_along_axis(x.array, indices, along) : take(x.array, indices, along),
            {x.dtype(), shape, [&](Position at) {
               at[axis] =
                   (static_cast<int64_t>(chosen.at(is_along ? at : Position{at[axis]})) + extent) % extent;
               return x.naive.at(at);
             }}};
  }

  Twin reduce(const Twin& given) {
    Position axes;
    Shape kept = given.shape();
    Shape reduced(Position(kept.size(), 1));
    for (size_t axis = 0; axis < kept.size(); ++axis) {
      if (below(2) == 0) continue;
      axes.push_back(static_cast<int64_t>(axis));
      std::swap(kept[axis], reduced[axis]);
    }
    const auto twin = [&](const Twin& x, const Array& array, auto fold) {
      return Twin{array, {array.dtype(), kept, [&](const Position& first) {
                            const Naive terms(x.dtype(), reduced, [&](Position at) {
                              std::ranges::transform(at, first, at.begin(), std::plus());
                              return x.naive.at(at);
                            });
                            return convert(static_cast<Number>(fold(terms.values)), x.dtype(), array.dtype());
                          }}};
    };
    const auto least = [](const auto& terms) {
      return std::ranges::min_element(terms, [](Number a, Number b) { return goes_before(-a, -b); });
    };
    const Twin x = tamed(given, 1 + static_cast<int>(below(2)));
    switch (below(size_of(reduced) == 0 ? 3 : 6)) {
      case 0:
        return twin(x, sum(x.array, axes, true),
                    [](const auto& terms) { return std::accumulate(terms.begin(), terms.end(), Number{0}); });
      case 1: {
        const Twin signs = tamed(given, 1);
        return twin(signs, prod(signs.array, axes, true) + 0, [](const auto& terms) {
          return std::accumulate(terms.begin(), terms.end(), Number{1}, std::multiplies()) + 0;
        });
      }
      case 2:
        return twin(x, all(x.array, axes, true),
                    [](const auto& terms) { return std::ranges::count(terms, 0) == 0; });
      // Adding 0 hides which of two zeros was chosen.
      case 3:
        return twin(x, min(x.array, axes, true) + 0, [&](const auto& terms) { return *least(terms) + 0; });
      case 4:
        return twin(given, argmin(given.array, axes, true),
                    [&](const auto& terms) { return least(terms) - terms.begin(); });
      default:
        return twin(given, argmax(given.array, axes, true), [](const auto& terms) {
          return std::ranges::min_element(terms, goes_before) - terms.begin();
        });
    }
  }

  Twin scan(const Twin& given) {
    const Twin x = tamed(given);
    const size_t axis = some_axis(x);
    Naive sums = x.naive;
    for_each_position(x.shape(), [&](const Position& at) {
      Position before = at;
      if (before[axis]-- > 0) sums.values[sums.flat(at)] += sums.at(before);
    });
    const Array array = cumulative_sum(x.array, axis);
    return {array, {array.dtype(), x.shape(), [&](const Position& at) {
                      return convert(sums.at(at), x.dtype(), array.dtype());
                    }}};
  }

  // A library may pad its operands with zeros, or begin a sum at either zero.
  Twin multiply(const Twin& given) {
    if (given.shape().size() < 2 || size_of(given.shape()) > 3000) return refold(given);
    const Twin x = tamed(given);
    const size_t last = x.shape().size() - 1;
    Shape shape = x.shape();
    shape[last] = below(12);
    Shape right = below(2) == 0 ? Shape{0, 0} : shape;
    right[right.size() - 2] = x.shape()[last];
    right.back() = shape[last];
    const Twin y = tamed(leaf(right, x.dtype()));
    return {matmul(x.array, y.array) + 0, {x.dtype(), shape, [&](const Position& at) {
                                             Number total = 0;
                                             Position left = at;
                                             Position other = at;
                                             for (int64_t i = 0; i < x.shape()[last]; ++i) {
                                               left[last] = other[last - 1] = i;
                                               total += x.naive.at(left) * y.naive.at(other);
                                             }
                                             return convert(total, x.dtype(), x.dtype());
                                           }}};
  }

  Twin rank(const Twin& x) {
    const size_t axis = some_axis(x);
    Shape shape = x.shape();
    shape[axis] = below(std::min<int64_t>(shape[axis], 6) + 1);
    const TopK best = topk(x.array, shape[axis], static_cast<int64_t>(axis));
    const bool wants_values = below(2) == 0;
    return {wants_values ? best.values : best.indices,
            {wants_values ? x.dtype() : int64, shape, [&](const Position& at) {
               const std::vector<Number> line = x.naive.line(at, axis);
               std::vector<size_t> order(line.size());
               std::iota(order.begin(), order.end(), 0);
               std::ranges::sort(order, [&](size_t a, size_t b) {
                 return goes_before(line[a], line[b]) || (!goes_before(line[b], line[a]) && a < b);
               });
               return wants_values ? line[order[at[axis]]] : static_cast<Number>(order[at[axis]]);
             }}};
  }

  std::mt19937 bits_;
  std::deque<Twin> made_;
};

testing::AssertionResult are_equal(const Twin& twin) {
  return in_any_type(twin.dtype(), [&]<class T>(T /*type*/) {
    return has_elements<T>(twin.array, [&](size_t i) { return twin.naive.values[i]; });
  });
}

class RandomGraphs : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(RandomGraphs);

TEST_P(RandomGraphs, AgreeWithANaiveEvaluator) {
  const char* asked = std::getenv("SHUNT_TEST_GRAPHS");
  const unsigned usual =
      GetParam() == "cpu" ? fewer_if_sanitized(3000) : 20;  // the others compile a few kernels for each
  const unsigned count = asked != nullptr ? static_cast<unsigned>(std::stoul(asked)) : usual;
  for (unsigned seed = 0; seed < count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Builder builder(seed);
    const Twin& result = builder.build();
    ASSERT_EQ(result.array.shape(), result.shape());
    ASSERT_EQ(result.array.dtype(), result.dtype());
    EXPECT_TRUE(are_equal(result));
  }
}

}  // namespace
}  // namespace shunt::test
