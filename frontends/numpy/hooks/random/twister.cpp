// The draws of `RandomState`, and so of `np.random.rand` and its kin, with their bits and their final state.
//
// Its Mersenne Twister has no cheap way to jump ahead. So one thread makes all the words, a block at a time
// and with vectors, and the other threads share only the logarithms and exponentials.
#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>

#include "frontends/numpy/hooks/handlers.hpp"

namespace shunt::numpy {
namespace {

constexpr npy_intp words_in_a_block = 624;

/// What the capsule of NumPy's MT19937 leads to.
struct Twister {
  void begin_a_block() {
    constexpr npy_intp distance = 397;
    const auto twist = [&](npy_intp at, npy_intp next, npy_intp far) {
      const uint32_t joined = (block[at] & 0x80000000U) | (block[next] & 0x7FFFFFFFU);
      block[at] = block[far] ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DFU);
    };
    for (npy_intp at = 0; at < words_in_a_block - distance; ++at) twist(at, at + 1, at + distance);
    for (npy_intp at = words_in_a_block - distance; at < words_in_a_block - 1; ++at)
      twist(at, at + 1, at + distance - words_in_a_block);
    twist(words_in_a_block - 1, 0, distance - 1);
    used = 0;
  }

  void fill(uint32_t* __restrict words, npy_intp count) {
    while (count > 0) {
      if (used >= words_in_a_block) begin_a_block();
      const npy_intp taken = std::min(count, words_in_a_block - used);
      const uint32_t* raw = block.data() + used;
      for (npy_intp at = 0; at < taken; ++at) {
        uint32_t word = raw[at] ^ (raw[at] >> 11);
        word ^= (word << 7) & 0x9D2C5680U;
        word ^= (word << 15) & 0xEFC60000U;
        words[at] = word ^ (word >> 18);
      }
      used += static_cast<int>(taken);
      words += taken;
      count -= taken;
    }
  }

  std::array<uint32_t, words_in_a_block> block;
  int used;
};

/// `offset + factor * number`
struct Scale {
  double operator()(double number) const { return offset + (factor * number); }

  double offset;
  double factor;
};

// They stay in the first cache.
constexpr npy_intp numbers_at_a_time = 512;

void fill_with_uniform(Twister& twister, double* numbers, npy_intp count, Scale scale) {
  std::array<uint32_t, 2 * numbers_at_a_time> words;
  for (npy_intp done = 0; done < count; done += numbers_at_a_time) {
    const npy_intp taken = std::min(numbers_at_a_time, count - done);
    twister.fill(words.data(), 2 * taken);
    for (npy_intp at = 0; at < taken; ++at) {
      const auto high = static_cast<int32_t>(words[2 * at] >> 5);
      const auto low = static_cast<int32_t>(words[(2 * at) + 1] >> 6);
      numbers[done + at] = scale(((high * 0x1p26) + low) * 0x1p-53);
    }
  }
}

/// Points inside the unit circle, for Marsaglia's polar method. Drawing no more than are still wanted leaves
/// the stream right behind the last.
void fill_with_points(Twister& twister, double* numbers, npy_intp count) {
  std::array<double, numbers_at_a_time> tried;
  for (npy_intp done = 0; done < count;) {
    const npy_intp taken = std::min(numbers_at_a_time, count - done);
    fill_with_uniform(twister, tried.data(), taken, {-1, 2});
    for (npy_intp at = 0; at < taken; at += 2) {
      const double x = numbers[done] = tried[at];
      const double y = numbers[done + 1] = tried[at + 1];
      const double square = (x * x) + (y * y);
      done += 2 * (static_cast<npy_intp>(square < 1) & static_cast<npy_intp>(square != 0));
    }
  }
}

void turn_points_into_normal(double* numbers, npy_intp pairs, Scale scale) {
  for (double* point = numbers; point < numbers + (2 * pairs); point += 2) {
    const double x = point[0];
    const double y = point[1];
    const double square = (x * x) + (y * y);
    const double stretch = std::sqrt(-2 * std::log(square) / square);
    point[0] = scale(stretch * y);
    point[1] = scale(stretch * x);
  }
}

/// The scale gives the least integer and the number of choices. A word is cut to the bits that those need,
/// and dropped if it is still too large.
template <class Integer>
void fill_with_integers(Twister& twister, Integer* numbers, npy_intp count, Scale scale) {
  const auto least = static_cast<int64_t>(scale.offset);
  const auto greatest = static_cast<uint32_t>(scale.factor - 1);
  const uint32_t mask = UINT32_MAX >> std::countl_zero(greatest);
  std::array<uint32_t, 2 * numbers_at_a_time> words;
  for (npy_intp done = 0; done < count;) {
    const npy_intp taken = std::min(std::ssize(words), count - done);
    twister.fill(words.data(), taken);
    for (npy_intp at = 0; at < taken; ++at) {
      numbers[done] = static_cast<Integer>(least + (words[at] & mask));
      done += static_cast<npy_intp>((words[at] & mask) <= greatest);
    }
  }
}

#ifdef __x86_64__
template <class Fill>
[[gnu::flatten, gnu::target("avx2")]] void with_avx2(const Fill& fill) {
  fill();
}
#endif

template <class Fill>
[[gnu::flatten]] void with_widest_vectors(const Fill& fill) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2(fill);
#endif
  fill();
}

/// Normal numbers come in pairs, and a `RandomState` keeps the second of one for its next draw.
struct Spare {
  /// It lies behind the object's copy of the generator, and points to that. Null if it is not found.
  static Spare* in(PyObject* state, const bitgen_t& generator) {
    constexpr int most_words_before = 8;
    auto** words = reinterpret_cast<void**>(state + 1);
    for (void** word = words; word < words + most_words_before; ++word) {
      auto* copy = reinterpret_cast<bitgen_t*>(word);
      auto* spare = reinterpret_cast<Spare*>(copy + 1);
      if (copy->state == generator.state && spare->generator == copy) return spare;
    }
    return nullptr;
  }

  bitgen_t* generator;
  int is_there;
  double number;
};

void draw_normal(Twister& twister, Spare& spare, std::span<double> numbers, Scale scale) {
  if (spare.is_there != 0) {
    numbers[0] = scale(spare.number);
    numbers = numbers.subspan(1);
  }
  const npy_intp pairs = std::ssize(numbers) / 2;
  with_widest_vectors([&] { fill_with_points(twister, numbers.data(), 2 * pairs); });
  context().split->run_over(pairs, 4, [&](npy_intp begin, npy_intp end) {
    turn_points_into_normal(numbers.data() + (2 * begin), end - begin, scale);
  });
  spare = {spare.generator, static_cast<int>(numbers.size() % 2), 0};
  if (spare.is_there == 0) return;
  std::array<double, 2> last{};
  fill_with_points(twister, last.data(), 2);
  turn_points_into_normal(last.data(), 1, {-0.0, 1});
  numbers.back() = scale(last[0]);
  spare.number = last[1];
}

template <class Function>
void apply_to(std::span<double> numbers, const Function& function) {
  context().split->run_over(std::ssize(numbers), 8, [&](npy_intp begin, npy_intp end) {
    std::transform(numbers.begin() + begin, numbers.begin() + end, numbers.begin() + begin, function);
  });
}

void draw_into(PyArrayObject* array, std::string_view distribution, Scale scale, Twister& twister,
               Spare& spare) {
  const npy_intp count = size_of(array);
  void* data = PyArray_DATA(array);
  if (distribution == "integers") {
    return with_widest_vectors([&] {
      PyArray_TYPE(array) == NPY_INT32
          ? fill_with_integers(twister, static_cast<int32_t*>(data), count, scale)
          : fill_with_integers(twister, static_cast<int64_t*>(data), count, scale);
    });
  }
  const std::span numbers(static_cast<double*>(data), static_cast<size_t>(count));
  if (distribution.ends_with("normal")) {
    draw_normal(twister, spare, numbers, scale);
    if (distribution == "lognormal") apply_to(numbers, [](double normal) { return std::exp(normal); });
    return;
  }
  const bool is_uniform = distribution == "uniform";
  with_widest_vectors(
      [&] { fill_with_uniform(twister, numbers.data(), count, is_uniform ? scale : Scale{1, -1}); });
  if (!is_uniform) apply_to(numbers, [=](double uniform) { return scale(-std::log(uniform)); });
}

}  // namespace

PyObject* draw_from_twister(PyObject* /*module*/, PyObject* arguments) {
  Scale scale{};
  const char* distribution = nullptr;
  PyObject* given = nullptr;
  PyObject* state = nullptr;
  PyObject* capsule = nullptr;
  PyObject* lock = nullptr;
  if (PyArg_ParseTuple(arguments, "s(dd)OOOO", &distribution, &scale.offset, &scale.factor, &given, &state,
                       &capsule, &lock) == 0)
    return nullptr;
  const auto* generator = static_cast<const bitgen_t*>(PyCapsule_GetPointer(capsule, "BitGenerator"));
  if (generator == nullptr) return nullptr;
  Spare* spare = Spare::in(state, *generator);
  if (spare == nullptr || size_of(as_array(given)) == 0) Py_RETURN_FALSE;
  if (!Object(PyObject_CallMethod(lock, "acquire", nullptr))) return nullptr;
  {
    const WithoutTheGil released;
    draw_into(as_array(given), distribution, scale, *static_cast<Twister*>(generator->state), *spare);
  }
  if (!Object(PyObject_CallMethod(lock, "release", nullptr))) return nullptr;
  Py_RETURN_TRUE;
}

}  // namespace shunt::numpy
