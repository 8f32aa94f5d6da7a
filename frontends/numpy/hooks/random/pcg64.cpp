// Draws from one PCG64 stream on several threads, with the bits and the final state of a draw on one.
//
// The generator can jump to any word of its stream. But a normal draw takes more than one word now and then,
// so nobody knows where the millionth begins. Each thread enters the stream at a word of its own and draws
// from there. Within a draw or two it falls into step with the true sequence, and the thread before it shows
// where.
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/hooks/random/ziggurat.hpp"

namespace shunt::numpy {
namespace {

using Wide = __uint128_t;

double fraction_of(uint64_t word) { return static_cast<double>(static_cast<int64_t>(word >> 11)) * 0x1p-53; }

struct Stream {
  static constexpr Wide multiplier = (Wide{0x2360ED051FC65DA4U} << 64) | 0x4385DF649FCCF645U;

  static uint64_t word_of(Wide state) {
    return std::rotr(static_cast<uint64_t>(state >> 64) ^ static_cast<uint64_t>(state),
                     static_cast<int>(state >> 122));
  }

  uint64_t next_word() {
    state = (state * multiplier) + increment;
    ++words;
    return word_of(state);
  }

  uint32_t next_half() {
    if (std::exchange(has_half, false)) return half;
    const uint64_t word = next_word();
    has_half = true;
    half = static_cast<uint32_t>(word >> 32);
    return static_cast<uint32_t>(word);
  }

  /// Squaring the map of one step gives that of two.
  [[nodiscard]] Stream ahead_by(int64_t count) const {
    Stream later = *this;
    later.words += count;
    later.has_half = false;
    for (Wide factor = multiplier, addend = increment; count > 0;
         count /= 2, addend *= factor + 1, factor *= factor) {
      if (count % 2 != 0) later.state = (later.state * factor) + addend;
    }
    return later;
  }

  /// In halves of words.
  [[nodiscard]] int64_t position() const { return (2 * words) - (has_half ? 1 : 0); }

  Wide state;
  Wide increment;
  bool has_half;
  uint32_t half;
  int64_t words;
};

/// One of the functions that numpy.random exports for C, which take up to two parameters.
template <class Real>
struct Distribution {
  using Number = Real;
  static constexpr npy_intp most_for_each_word = 8 / sizeof(Real);

  /// Draws up to `most` numbers, while the stream is before `end`. Gives how many.
  npy_intp fill(Stream& callers, Real* numbers, npy_intp most, int64_t end) const {
    Stream stream = callers;
    bitgen_t source{&stream, [](void* own) { return static_cast<Stream*>(own)->next_word(); },
                    [](void* own) { return static_cast<Stream*>(own)->next_half(); },
                    [](void* own) { return fraction_of(static_cast<Stream*>(own)->next_word()); }, nullptr};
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
};

/// Fewer than 2^32 neighbouring integers, by Lemire's method.
template <class Integer>
struct Integers {
  using Number = Integer;
  static constexpr npy_intp most_for_each_word = 2;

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

template <class Source>
class Drawing {
 public:
  using Number = Source::Number;

  Drawing(Stream& stream, const Source& distribution, const Split& split)
      : stream_(stream), distribution_(distribution), split_(split) {}

  /// For the uniform distribution, which takes the same of the stream for each number.
  void fill_evenly(std::span<Number> numbers) {
    const npy_intp lead = stream_.has_half ? distribution_.fill(stream_, numbers.data(), 1, INT64_MAX) : 0;
    const npy_intp rest = std::ssize(numbers) - lead;
    const Stream start = stream_;
    split_.run_over((rest + for_each_word - 1) / for_each_word, 8, [&](npy_intp begin, npy_intp end) {
      Stream own = start.ahead_by(begin);
      const npy_intp last = std::min(end * for_each_word, rest);
      npy_intp done = begin * for_each_word;
      if (for_each_word == 1)
        done += distribution_.fill_with_uniform(own, numbers.data() + done, last - done);
      distribution_.fill(own, numbers.data() + lead + done, last - done, INT64_MAX);
      if (last == rest) stream_ = own;
    });
  }

  /// False if there is no memory.
  bool fill_unevenly(std::span<Number> numbers) {
    // A part stays in its thread's cache until it is known where it goes.
    constexpr npy_intp most_words = 1 << 15;
    const npy_intp fewest_words = preload.is_forced ? 2 * remembered : 1 << 10;
    const npy_intp count = preload.is_forced ? split_.tasks : split_.threads;
    const auto words_for = [&](npy_intp left) {
      return std::min(most_words, (left - 1) / for_each_word / count);
    };
    const npy_intp room = (words_for(std::ssize(numbers)) * for_each_word) + 1;
    const auto bytes = static_cast<size_t>(count * room) * sizeof(Number);
    auto* scratch = static_cast<Number*>(allocate_scratch(bytes));
    if (scratch == nullptr) return false;
    std::vector<Part> parts(static_cast<size_t>(count));
    for (npy_intp index = 0; index < count; ++index) parts[index].numbers = scratch + (index * room);
    while (words_for(std::ssize(numbers)) >= fewest_words)
      numbers = numbers.subspan(fill_round(parts, words_for(std::ssize(numbers)), numbers.data()));
    distribution_.fill(stream_, numbers.data(), std::ssize(numbers), INT64_MAX);
    free_scratch(scratch, bytes);
    return true;
  }

 private:
  static constexpr npy_intp for_each_word = Source::most_for_each_word;
  static constexpr int remembered = 8;

  struct alignas(64) Part {
    Number* numbers;
    npy_intp count;
    std::array<int64_t, remembered> beginnings;  ///< of its first draws
    Stream after;
    npy_intp skipped;
    Number* target;
  };

  void draw_part(Part& part, Stream stream, int64_t end) const {
    part.count = 0;
    for (int64_t& beginning : part.beginnings) {
      beginning = stream.position();
      part.count += distribution_.fill(stream, part.numbers + part.count, 1, end);
    }
    part.count += distribution_.fill(stream, part.numbers + part.count, NPY_MAX_INTP, end);
    part.after = stream;
  }

  size_t fill_round(std::vector<Part>& parts, npy_intp words, Number* numbers) {
    const Stream start = stream_;
    const auto end_of = [&](int64_t index) { return 2 * (start.words + ((index + 1) * words)); };
    split_.run(std::ssize(parts), [&](int64_t index) {
      draw_part(parts[index], index == 0 ? start : start.ahead_by(index * words), end_of(index));
    });
    Number* target = numbers;
    for (npy_intp index = 0; index < std::ssize(parts); ++index) {
      Part& part = parts[index];
      part.skipped = std::ranges::find(part.beginnings, stream_.position()) - part.beginnings.begin();
      if (part.skipped >= std::min<npy_intp>(remembered, part.count))
        draw_part(part, stream_, end_of(index)), part.skipped = 0;
      part.target = std::exchange(target, target + part.count - part.skipped);
      stream_ = part.after;
    }
    split_.run(std::ssize(parts), [&](int64_t index) {
      const Part& part = parts[index];
      std::copy(part.numbers + part.skipped, part.numbers + part.count, part.target);
    });
    return static_cast<size_t>(target - numbers);
  }

  Stream& stream_;
  const Source& distribution_;
  const Split& split_;
};

struct Way {
  void* function;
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

template <class Real>
bool draw_into(PyArrayObject* array, Stream& stream, const Way& way) {
  const auto [function, first, second, is_even, ziggurat] = way;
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
  // A draw in double precision takes whole words, and leaves a half that is waiting where it is.
  const bool takes_halves = PyArray_TYPE(array) != NPY_DOUBLE;
  Stream stream{wide[0], wide[1], takes_halves && source.has_half != 0, source.half};
  const bool is_wide = PyArray_ITEMSIZE(array) == 8;
  const auto fill = PyArray_ISFLOAT(array)
                        ? (is_wide ? draw_into<double> : draw_into<float>)
                        : (is_wide ? draw_integers_into<int64_t> : draw_integers_into<int32_t>);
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
  if (std::string_view(name) == "integers" ? type != NPY_INT32 && type != NPY_INT64
                                           : function == nullptr || (type != NPY_FLOAT && type != NPY_DOUBLE))
    Py_RETURN_FALSE;

  Way way{function, first, second, is_even != 0};
  if (std::string_view(name) == "random_standard_uniform") way.first = 0, way.second = 1;
  if (!way.is_even && PyArray_TYPE(array) == NPY_DOUBLE && standard_normal != nullptr) {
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
