// Turns a tape into a graph of the runtime's arrays.
#pragma once

#include <shunt/array.hpp>

#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

struct LoweredTape {
  /// For each of the tape's allocations: what it ends as, if it is alive and has been written.
  std::vector<std::optional<Array>> values;
  /// NaN if NumPy might have warned of one of the statements. There is none if it could not have.
  std::optional<Array> alarm;
};

/// `values` has what each allocation starts as. Throws an Error if a device cannot match a statement.
LoweredTape lower(const Tape& tape, std::vector<std::optional<Array>> values, bool fuses_complex_products);

/// For an operand that is a number.
Array number_for(const Operand& operand);
/// What the view sees of its allocation's value.
Array seen_through(const Array& whole, const Operand& view);

}  // namespace shunt::numpy
