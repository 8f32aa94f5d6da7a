#include "frontends/numpy/hooks/casts.hpp"

#include <algorithm>
#include <bitset>
#include <cfenv>
#include <complex>
#include <limits>

namespace shunt::numpy {
namespace {

constexpr npy_intp elements_in_a_buffer = 256;
constexpr npy_intp most_element_bytes = 16;

/// Any byte but 0 is true.
struct Truth {
  uint8_t byte;
};

template <class T>
concept Complex = requires { typename T::value_type; };

template <class To, class From>
To converted_to(From value) {
  if constexpr (std::same_as<From, Truth>) {
    return converted_to<To>(value.byte != 0 ? 1 : 0);
  } else if constexpr (std::same_as<To, Truth>) {
    return {value != From{}};
  } else if constexpr (Complex<To> && !Complex<From>) {
    return To(static_cast<decltype(To().real())>(value));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): it is a number
  }
}

template <class From, class To>
void convert(const void* from, void* to, npy_intp count) {
  const auto* __restrict values = static_cast<const From*>(from);
  auto* __restrict results = static_cast<To*>(to);
  if constexpr (std::floating_point<From> && std::integral<To>) {
    constexpr auto least = static_cast<From>(std::numeric_limits<To>::min());
    constexpr From beyond = 2 * static_cast<From>(To{1} << (std::numeric_limits<To>::digits - 1));
    int misfits = 0;
    for (npy_intp at = 0; at < count; ++at)
      misfits |= static_cast<int>(!(values[at] >= least)) | static_cast<int>(values[at] >= beyond);
    if (misfits != 0) return static_cast<void>(std::feraiseexcept(FE_INVALID));
  }
  for (npy_intp at = 0; at < count; ++at) results[at] = converted_to<To>(values[at]);
}

/// Null for float16.
template <class Visit>
Conversion with_type(int type, const Visit& visit) {
  switch (type) {
    case NPY_BOOL: return visit(Truth{});
    case NPY_BYTE: return visit(int8_t{});
    case NPY_UBYTE: return visit(uint8_t{});
    case NPY_SHORT: return visit(int16_t{});
    case NPY_USHORT: return visit(uint16_t{});
    case NPY_INT: return visit(int32_t{});
    case NPY_UINT: return visit(uint32_t{});
    case NPY_LONG:
    case NPY_LONGLONG: return visit(int64_t{});
    case NPY_ULONG:
    case NPY_ULONGLONG: return visit(uint64_t{});
    case NPY_FLOAT: return visit(float{});
    case NPY_DOUBLE: return visit(double{});
    case NPY_CFLOAT: return visit(std::complex<float>{});
    case NPY_CDOUBLE: return visit(std::complex<double>{});
    default: return nullptr;
  }
}

}  // namespace

Conversion conversion_between(int from, int to) {
  return with_type(from, [to]<class From>(From) {
    return with_type(to, []<class To>(To) -> Conversion {
      // Dropping an imaginary part warns.
      if constexpr (Complex<From> && !Complex<To>) {
        return nullptr;
      } else {
        return convert<From, To>;
      }
    });
  });
}

bool Casts::add(int operand, int stored, int in_the_loop, bool is_output) {
  casts_[operand] = {nullptr, bytes_of(stored), bytes_of(in_the_loop), is_output};
  if (are_equivalent(stored, in_the_loop)) return true;
  casts_[operand].function =
      is_output ? conversion_between(in_the_loop, stored) : conversion_between(stored, in_the_loop);
  any_ = true;
  return casts_[operand].function != nullptr;
}

void Casts::run(const Pointers& data, const Axis& row, RowFunction loop) const {
  // NumPy seldom gives a loop an output with gaps, and those of `isfinite` and its like then write elsewhere.
  std::bitset<most_operands> is_buffered;
  for (int operand = 0; operand < most_operands; ++operand) {
    const Cast& cast = casts_[operand];
    if (cast.function != nullptr || (cast.is_output && row.steps[operand] != cast.stored_bytes))
      is_buffered.set(operand);
  }
  if (is_buffered.none()) return loop(data, row);
  alignas(64) char buffers[most_operands + 1][elements_in_a_buffer * most_element_bytes];
  char* dense = buffers[most_operands];
  for (npy_intp done = 0; done < row.length; done += elements_in_a_buffer) {
    const Pointers stored = advanced(data, row.steps, done);
    Pointers seen = stored;
    Axis part{std::min(elements_in_a_buffer, row.length - done), row.steps};
    for (int operand = 0; operand < most_operands; ++operand) {
      const auto& [function, stored_bytes, loop_bytes, is_output] = casts_[operand];
      if (!is_buffered[operand]) continue;
      const npy_intp step = row.steps[operand];
      seen[operand] = buffers[operand];
      part.steps[operand] = step != 0 || is_output ? loop_bytes : 0;
      if (is_output) continue;
      const bool is_dense = step == stored_bytes || step == 0;
      if (!is_dense) copy_row(dense, stored_bytes, stored[operand], step, part.length, stored_bytes);
      function(is_dense ? stored[operand] : dense, seen[operand], step != 0 ? part.length : 1);
    }
    loop(seen, part);
    for (int operand = 0; operand < most_operands; ++operand) {
      const auto& [function, stored_bytes, loop_bytes, is_output] = casts_[operand];
      if (!is_output || !is_buffered[operand]) continue;
      char* converted = function == nullptr                  ? seen[operand]
                        : row.steps[operand] == stored_bytes ? stored[operand]
                                                             : dense;
      if (function != nullptr) function(seen[operand], converted, part.length);
      if (converted != stored[operand])
        copy_row(stored[operand], row.steps[operand], converted, stored_bytes, part.length, stored_bytes);
    }
  }
}

}  // namespace shunt::numpy
