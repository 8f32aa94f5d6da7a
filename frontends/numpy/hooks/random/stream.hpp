// The words of a PCG64, which can be entered anywhere.
#pragma once

#include <bit>
#include <utility>

#include "frontends/numpy/hooks/arrays.hpp"

namespace shunt::numpy {

using Wide = __uint128_t;

inline double fraction_of(uint64_t word) {
  return static_cast<double>(static_cast<int64_t>(word >> 11)) * 0x1p-53;
}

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

  /// For NumPy's own functions. It points to this stream.
  bitgen_t as_generator() {
    return {this, [](void* own) { return static_cast<Stream*>(own)->next_word(); },
            [](void* own) { return static_cast<Stream*>(own)->next_half(); },
            [](void* own) { return fraction_of(static_cast<Stream*>(own)->next_word()); }, nullptr};
  }

  Wide state;
  Wide increment;
  bool has_half;
  uint32_t half;
  int64_t words;
};

}  // namespace shunt::numpy
