// Sums over rows of a few real numbers, such as coordinates or colours. NumPy calls its loop once for each
// row, and the call takes longer than the additions. These add in its order.
#pragma once

#include "frontends/numpy/hooks/grid.hpp"

namespace shunt::numpy {

inline constexpr npy_intp longest_short_row = 32;

/// NumPy keeps eight partial sums, for as long as there are eight more terms.
template <class Real>
Real sum_of_a_short_row(const char* terms, npy_intp step, auto length) {
  const auto term = [&](npy_intp at) { return *reinterpret_cast<const Real*>(terms + (at * step)); };
  Real sum = term(0);
  npy_intp done = 1;
  if (length >= 8) {
    std::array<Real, 8> part;
    for (npy_intp at = 0; at < 8; ++at) part[at] = term(at);
    for (done = 8; done + 8 <= length; done += 8) {
      for (npy_intp at = 0; at < 8; ++at) part[at] += term(done + at);
    }
    sum = ((part[0] + part[1]) + (part[2] + part[3])) + ((part[4] + part[5]) + (part[6] + part[7]));
  }
  for (; done < length; ++done) sum += term(done);
  return sum;
}

/// Adds the block's second operand to its first, which has a step of 0 along an axis that is summed.
template <class Real>
void add_short_rows(const Block& block) {
  with_length(block.columns.length, [&](auto length) {
    const auto [data, rows, columns] = block;
    const auto element = [&](int operand, npy_intp row, npy_intp column) -> Real& {
      return *reinterpret_cast<Real*>(data[operand] + (row * rows.steps[operand]) +
                                      (column * columns.steps[operand]));
    };
    if (columns.steps[0] == 0) {
      for (npy_intp row = 0; row < rows.length; ++row) {
        element(0, row, 0) +=
            sum_of_a_short_row<Real>(data[1] + (row * rows.steps[1]), columns.steps[1], length);
      }
      return;
    }
    const npy_intp rows_to_a_total = rows.steps[0] == 0 ? rows.length : 1;
    for (npy_intp first = 0; first < rows.length; first += rows_to_a_total) {
      std::array<Real, longest_short_row> totals;
      for (npy_intp at = 0; at < length; ++at) totals[at] = element(0, first, at);
      for (npy_intp row = first; row < first + rows_to_a_total; ++row) {
        for (npy_intp at = 0; at < length; ++at) totals[at] += element(1, row, at);
      }
      for (npy_intp at = 0; at < length; ++at) element(0, first, at) = totals[at];
    }
  });
}

}  // namespace shunt::numpy
