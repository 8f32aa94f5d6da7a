// The draws of a `Generator` with a PCG64, and so of `default_rng`.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "frontends/numpy/hooks/random/drawing.hpp"
#include "frontends/numpy/hooks/random/ziggurat.hpp"

namespace shunt::numpy {
namespace {

// Where nearly every number takes one word, or one half, a part is in step at once.
constexpr npy_intp few_draws = 8;
// A gamma draw nearly always takes two words, and a beta draw four. A part that begins inside one stays out
// of step for some hundred draws.
constexpr npy_intp many_draws = 1024;

/// One of the functions that numpy.random exports for C, which take up to two parameters.
template <class Real>
struct Distribution {
  using Number = Real;
  static constexpr npy_intp most_for_each_word = 8 / sizeof(Real);

  npy_intp fill(Stream& callers, Real* numbers, npy_intp most, int64_t end) const {
    Stream stream = callers;
    bitgen_t source = stream.as_generator();
    npy_intp count = 0;
    while (count < most && stream.position() < end) {
      if (ziggurat != nullptr) {
        count += fill_while_usual(stream, numbers + count,
                                  std::min(most - count, ((end - stream.position() - 1) / 2) + 1));
      }
      if (count < most && stream.position() < end) numbers[count++] = function(&source, first, second);
    }
    callers = stream;
    return count;
  }

  // Each state waits for the product that gives the one before, so two streams of every other word take
  // turns.
  npy_intp fill_with_uniform(Stream& callers, Real* numbers, npy_intp most) const {
    constexpr Wide twice = Stream::multiplier * Stream::multiplier;
    const Wide addend = callers.increment * (Stream::multiplier + 1);
    const double low = first;
    const double width = second;
    const auto number_for = [&](Wide state) {
      return static_cast<Real>(low + (width * fraction_of(Stream::word_of(state))));
    };
    Wide odd = callers.ahead_by(1).state;
    Wide even = callers.state;
    const npy_intp count = most / 2 * 2;
    for (npy_intp at = 0; at < count; at += 2) {
      even = (even * twice) + addend;
      numbers[at] = number_for(odd);
      numbers[at + 1] = number_for(even);
      odd = (odd * twice) + addend;
    }
    callers.state = even;
    callers.words += count;
    return count;
  }

  npy_intp fill_while_usual(Stream& callers, Real* numbers, npy_intp most) const {
    const Ziggurat& tables = *ziggurat;
    const double mean = first;
    const double deviation = second;
    Stream stream = callers;
    npy_intp count = 0;
    for (; count < most; ++count) {
      Stream next = stream;
      const uint64_t word = next.next_word();
      if (!tables.takes(word)) break;
      numbers[count] = static_cast<Real>(mean + (deviation * tables.standard_number(word)));
      stream = next;
    }
    callers = stream;
    return count;
  }

  Real (*function)(bitgen_t*, double, double);
  double first;
  double second;
  const Ziggurat* ziggurat;  ///< null unless it stands for the function
  npy_intp draws_to_join = ziggurat != nullptr ? few_draws : many_draws;
};

/// One of those that give integers.
struct Counts {
  using Number = int64_t;
  static constexpr npy_intp most_for_each_word = 1;
  static constexpr npy_intp draws_to_join = many_draws;

  npy_intp fill(Stream& callers, int64_t* numbers, npy_intp most, int64_t end) const {
    const auto usual = reinterpret_cast<int64_t (*)(bitgen_t*, double, double)>(function);
    const auto binomial = reinterpret_cast<int64_t (*)(bitgen_t*, double, int64_t, void*)>(function);
    // Where a binomial draw keeps what it has worked out from its parameters. NumPy needs half of it.
    std::array<double, 36> constants{};
    Stream stream = callers;
    bitgen_t source = stream.as_generator();
    npy_intp count = 0;
    for (; count < most && stream.position() < end; ++count) {
      numbers[count] = is_binomial ? binomial(&source, second, static_cast<int64_t>(first), constants.data())
                                   : usual(&source, first, second);
    }
    callers = stream;
    return count;
  }

  void* function;
  double first;
  double second;
  bool is_binomial;
};

/// Fewer than 2^32 neighbouring integers, by Lemire's method.
template <class Integer>
struct Integers {
  using Number = Integer;
  static constexpr npy_intp most_for_each_word = 2;
  static constexpr npy_intp draws_to_join = few_draws;

  npy_intp fill(Stream& callers, Integer* numbers, npy_intp most, int64_t end) const {
    const uint32_t least_fair_rest = (0U - choices) % choices;
    Stream stream = callers;
    npy_intp count = 0;
    for (; count < most && stream.position() < end; ++count) {
      uint64_t product = uint64_t{stream.next_half()} * choices;
      while (static_cast<uint32_t>(product) < least_fair_rest)
        product = uint64_t{stream.next_half()} * choices;
      numbers[count] = static_cast<Integer>(low + static_cast<int64_t>(product >> 32));
    }
    callers = stream;
    return count;
  }

  int64_t low;
  uint32_t choices;
};

struct Way {
  std::string_view name;
  void* function;  ///< null for "integers"
  double first;
  double second;
  bool is_even;
  const Ziggurat* ziggurat;
};

template <class Number>
std::span<Number> numbers_in(PyArrayObject* array) {
  return {static_cast<Number*>(PyArray_DATA(array)), static_cast<size_t>(size_of(array))};
}

template <class Integer>
bool draw_integers_into(PyArrayObject* array, Stream& stream, const Way& way) {
  const Integers<Integer> integers{static_cast<int64_t>(way.first), static_cast<uint32_t>(way.second)};
  const std::span<Integer> numbers = numbers_in<Integer>(array);
  const WithoutTheGil released;
  return Drawing(stream, integers, *context().split).fill_unevenly(numbers);
}

bool draw_counts_into(PyArrayObject* array, Stream& stream, const Way& way) {
  const Counts counts{way.function, way.first, way.second, way.name == "random_binomial"};
  const std::span<int64_t> numbers = numbers_in<int64_t>(array);
  const WithoutTheGil released;
  return Drawing(stream, counts, *context().split).fill_unevenly(numbers);
}

template <class Real>
bool draw_into(PyArrayObject* array, Stream& stream, const Way& way) {
  const auto [name, function, first, second, is_even, ziggurat] = way;
  const Distribution<Real> distribution{reinterpret_cast<Real (*)(bitgen_t*, double, double)>(function),
                                        first, second, ziggurat};
  const std::span<Real> numbers = numbers_in<Real>(array);
  const WithoutTheGil released;
  Drawing drawing(stream, distribution, *context().split);
  return is_even ? (drawing.fill_evenly(numbers), true) : drawing.fill_unevenly(numbers);
}

/// What the capsule of NumPy's PCG64 leads to. Its `state` attribute is of no use here, because Python's long
/// arithmetic runs signal handlers, which may draw too.
struct Pcg64 {
  void* state_and_increment;  ///< not always aligned
  int has_half;
  uint32_t half;
};

bool draw_from(Pcg64& source, PyArrayObject* array, const Way& way) {
  std::array<Wide, 2> wide{};
  std::memcpy(wide.data(), source.state_and_increment, sizeof wide);
  // The others take whole words, and leave a half that is waiting where it is.
  const bool takes_halves = PyArray_TYPE(array) == NPY_FLOAT || way.function == nullptr;
  Stream stream{wide[0], wide[1], takes_halves && source.has_half != 0, source.half};
  const bool is_wide = PyArray_ITEMSIZE(array) == 8;
  auto fill = draw_counts_into;
  if (PyArray_ISFLOAT(array)) fill = is_wide ? draw_into<double> : draw_into<float>;
  if (way.function == nullptr) fill = is_wide ? draw_integers_into<int64_t> : draw_integers_into<int32_t>;
  if (!fill(array, stream, way)) return false;
  std::memcpy(source.state_and_increment, &stream.state, sizeof stream.state);
  if (takes_halves) source.has_half = static_cast<int>(stream.has_half);
  source.half = stream.half;
  return true;
}

}  // namespace

PyObject* draw(PyObject* /*module*/, PyObject* arguments) {
  const char* library = nullptr;
  const char* name = nullptr;
  double first = 0;
  double second = 0;
  int is_even = 0;
  PyObject* given = nullptr;
  PyObject* capsule = nullptr;
  PyObject* lock = nullptr;
  if (PyArg_ParseTuple(arguments, "ys(dd)pOOO", &library, &name, &first, &second, &is_even, &given, &capsule,
                       &lock) == 0)
    return nullptr;
  const auto* generator = static_cast<const bitgen_t*>(PyCapsule_GetPointer(capsule, "BitGenerator"));
  if (generator == nullptr) return nullptr;
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  void* function = handle != nullptr ? dlsym(handle, name) : nullptr;
  void* standard_normal = handle != nullptr ? dlsym(handle, "random_standard_normal") : nullptr;
  if (handle != nullptr) dlclose(handle);
  dlerror();
  PyArrayObject* array = plain_array(given);
  if (array == nullptr || !PyArray_ISONESEGMENT(array) || !PyArray_ISWRITEABLE(array) || size_of(array) == 0)
    Py_RETURN_FALSE;
  const int type = PyArray_TYPE(array);
  Way way{name, function, first, second, is_even != 0};
  if (way.name == "integers"
          ? type != NPY_INT32 && type != NPY_INT64
          : function == nullptr || (type != NPY_FLOAT && type != NPY_DOUBLE && type != NPY_INT64))
    Py_RETURN_FALSE;

  if (way.name == "random_standard_uniform") way.first = 0, way.second = 1;
  if ((way.name == "random_normal" || way.name == "random_standard_normal") && standard_normal != nullptr) {
    static const Ziggurat ziggurat(reinterpret_cast<Ziggurat::Function>(standard_normal));
    // Adding -0 changes no number.
    if (function == standard_normal) way.first = -0.0, way.second = 1;
    if (ziggurat.matches(reinterpret_cast<Ziggurat::Function>(function), way.first, way.second))
      way.ziggurat = &ziggurat;
  }
  if (!Object(PyObject_CallMethod(lock, "acquire", nullptr))) return nullptr;
  const bool is_done = draw_from(*static_cast<Pcg64*>(generator->state), array, way);
  if (!Object(PyObject_CallMethod(lock, "release", nullptr))) return nullptr;
  return PyBool_FromLong(is_done ? 1 : 0);
}

}  // namespace shunt::numpy
