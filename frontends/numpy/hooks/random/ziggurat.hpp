// The usual case of NumPy's normal draws, in which one word of the stream gives the number. NumPy's own
// function spends most of its time on calls, and on a branch for the sign that cannot be predicted.
#pragma once

#include <array>
#include <bit>

#include "frontends/numpy/hooks/arrays.hpp"

namespace shunt::numpy {

class Ziggurat {
 public:
  using Function = double (*)(bitgen_t*, double, double);

  /// Finds NumPy's tables by giving chosen words to its `random_standard_normal`.
  explicit Ziggurat(Function standard_normal) {
    for (uint64_t layer = 0; layer < layers_.size(); ++layer) {
      uint64_t& bound = layers_[layer].bound;
      for (uint64_t bit = uint64_t{1} << (size_bits - 1); bit > 0; bit /= 2)
        bound |= draw_from(word_for(layer, (bound | bit) - 1), standard_normal) ? bit : 0;
      layers_[layer].step = draw_from(word_for(layer, 1), standard_normal).value_or(0);
    }
  }

  /// Whether the word is of the usual case.
  [[nodiscard]] bool takes(uint64_t word) const { return size_in(word) < layers_[word & 0xFF].bound; }
  [[nodiscard]] double standard_number(uint64_t word) const {
    const double size = static_cast<double>(static_cast<int64_t>(size_in(word))) * layers_[word & 0xFF].step;
    return std::bit_cast<double>(std::bit_cast<uint64_t>(size) | (word >> 8 << 63));
  }

  /// Whether the function gives `mean + deviation * standard_number`, each step rounded, at the edge of each
  /// layer.
  [[nodiscard]] bool matches(Function function, double mean, double deviation) const {
    for (uint64_t layer = 0; layer < layers_.size(); ++layer) {
      const uint64_t word = word_for(layer, layers_[layer].bound - 1) | (layer % 2 << 8);
      if (takes(word) &&
          draw_from(word, function, mean, deviation) != mean + (deviation * standard_number(word)))
        return false;
    }
    return true;
  }

 private:
  static constexpr int size_bits = 52;

  static uint64_t word_for(uint64_t layer, uint64_t size) { return layer | (size << 9); }
  static uint64_t size_in(uint64_t word) { return word >> 9 & ((uint64_t{1} << size_bits) - 1); }

  /// Nothing if it asks for more of the stream.
  static std::optional<double> draw_from(uint64_t word, Function function, double mean = 0,
                                         double deviation = 1) {
    struct Source {
      uint64_t word;
      int requests;
    } state{word, 0};
    const auto next_word = [](void* own) {
      return static_cast<Source*>(own)->requests++ == 0 ? static_cast<Source*>(own)->word : 0;
    };
    const auto next_real = [](void* own) { return ++static_cast<Source*>(own)->requests, 0.5; };
    bitgen_t source{&state, next_word, nullptr, next_real, nullptr};
    const double number = function(&source, mean, deviation);
    return state.requests == 1 ? std::optional(number) : std::nullopt;
  }

  struct Layer {
    uint64_t bound;
    double step;
  };
  std::array<Layer, 256> layers_{};
};

}  // namespace shunt::numpy
