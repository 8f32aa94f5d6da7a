// See docs/attention.md.
#pragma once

#include <shunt/arguments.hpp>

namespace shunt {

/// The rows that each sequence attends to. Every row is both key and value, for all heads. Each array may
/// leave out its first axis, B, and then serves every sequence. So may a start or a length, as a number.
struct AttentionCache {
  std::optional<Array> window = std::nullopt;     ///< [B][capacity][D], a ring buffer
  Argument start = 0;                             ///< [B]: where in the ring its first row lies
  std::optional<Argument> length = std::nullopt;  ///< [B]: the capacity, unless it is given

  std::optional<Array> compressed = std::nullopt;            ///< [B][rows][D]
  std::optional<Argument> compressed_length = std::nullopt;  ///< [B]: all the rows, unless it is given
  std::optional<Array> mask = std::nullopt;                  ///< [B][rows]: added to their scores
};

/// `q` is [B][H][D] or [H][D], and so is the result, in its type. `sinks` is [B][H], [H] or a number: a logit
/// that joins the softmax and has no value. The types are float32 or 16-bit, and D is at most 512.
SHUNT_API Array decode_attention(const Array& q, const Argument& sinks, const AttentionCache& cache);

}  // namespace shunt
