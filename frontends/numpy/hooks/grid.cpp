#include "frontends/numpy/hooks/grid.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace shunt::numpy {
namespace {

constexpr npy_intp line_bytes = 64;
constexpr npy_intp tile_side = 32;

template <class Element>
void copy_elements(char* to, npy_intp to_step, const char* from, npy_intp from_step, npy_intp count) {
  constexpr npy_intp bytes = sizeof(Element);
  if (to_step == bytes && from_step == bytes) {
    std::memcpy(to, from, static_cast<size_t>(count * bytes));
  } else if (to_step == bytes && from_step == 0) {
    std::fill_n(reinterpret_cast<Element*>(to), count, Element(*reinterpret_cast<const Element*>(from)));
  } else {
    for (npy_intp at = 0; at < count; ++at) std::memcpy(to + (at * to_step), from + (at * from_step), bytes);
  }
}

// Rows that lie a power of two apart share a few places in the cache. So a tile goes through a buffer, and
// each side is touched a whole line at a time.
template <class Element>
void copy_crosswise(const Block& block, const Axis& along_source, const Axis& along_target) {
  constexpr npy_intp bytes = sizeof(Element);
  Element tile[tile_side][tile_side];
  auto* corner = reinterpret_cast<char*>(tile);
  for (npy_intp i = 0; i < along_source.length; i += tile_side) {
    for (npy_intp j = 0; j < along_target.length; j += tile_side) {
      const Pointers data = advanced(advanced(block.data, along_source.steps, i), along_target.steps, j);
      const npy_intp height = std::min(tile_side, along_source.length - i);
      const npy_intp width = std::min(tile_side, along_target.length - j);
      for (npy_intp k = 0; k < width; ++k) {
        const char* source = data[1] + (k * along_target.steps[1]);
        // Each of the source's runs lies in another page, where the hardware does not look ahead.
        for (npy_intp at = 0; at <= tile_side * bytes; at += line_bytes)
          __builtin_prefetch(source + (8 * along_target.steps[1]) + at, 0, 2);
        copy_elements<Element>(corner + (k * tile_side * bytes), bytes, source, along_source.steps[1],
                               height);
      }
      for (npy_intp k = 0; k < height; ++k) {
        copy_elements<Element>(data[0] + (k * along_source.steps[0]), along_target.steps[0],
                               corner + (k * bytes), tile_side * bytes, width);
      }
    }
  }
}

template <class Element>
void copy_short_rows(const Block& block) {
  with_length(block.columns.length, [&](auto length) {
    const auto [data, rows, columns] = block;
    for (npy_intp row = 0; row < rows.length; ++row) {
      char* to = data[0] + (row * rows.steps[0]);
      const char* from = data[1] + (row * rows.steps[1]);
      for (npy_intp at = 0; at < length; ++at)
        std::memcpy(to + (at * columns.steps[0]), from + (at * columns.steps[1]), sizeof(Element));
    }
  });
}

template <class Element>
void select_elements(const Pointers data, const Axis row) {
  const Steps& steps = row.steps;
  const auto select = [&](npy_intp begin, npy_intp end) {
    for (npy_intp at = begin; at < end; ++at) {
      // Choosing between addresses needs no branch.
      const char* const sources[]{data[2] + (at * steps[2]), data[1] + (at * steps[1])};
      std::memmove(data[3] + (at * steps[3]), sources[data[0][at * steps[0]] != 0 ? 1 : 0], sizeof(Element));
    }
  };
  // Most masks have long runs. One of false, in an assignment through the mask, leaves the memory untouched.
  constexpr npy_intp run = 32;
  const bool is_in_place = data[2] == data[3] && steps[2] == steps[3];
  npy_intp done = 0;
  for (; steps[0] == 1 && done + run <= row.length; done += run) {
    std::array<uint64_t, run / 8> words{};
    std::memcpy(words.data(), data[0] + done, run);
    const bool has_none = (words[0] | words[1] | words[2] | words[3]) == 0;
    const bool has_all = (words[0] & words[1] & words[2] & words[3]) == 0x0101010101010101U;
    const int source = has_none ? 2 : 1;
    if (has_none && is_in_place) continue;
    if ((has_none || has_all) && data[source] != data[3]) {
      copy_elements<Element>(data[3] + (done * steps[3]), steps[3], data[source] + (done * steps[source]),
                             steps[source], run);
    } else if (is_in_place) {
      for (npy_intp first = done; uint64_t word : words) {
        for (; word != 0; word &= ~(uint64_t{0xFF} << (std::countr_zero(word) & ~7))) {
          const npy_intp at = first + (std::countr_zero(word) / 8);
          std::memmove(data[3] + (at * steps[3]), data[1] + (at * steps[1]), sizeof(Element));
        }
        first += 8;
      }
    } else {
      select(done, done + run);
    }
  }
  select(done, row.length);
}

bool runs_across(const Axis& outer, const Axis& inner, int operand) {
  return std::abs(inner.steps[operand]) > line_bytes && outer.steps[operand] != 0 &&
         std::abs(outer.steps[operand]) < line_bytes;
}

}  // namespace

bool Grid::add(const Axis& axis) {
  if (axis.length == 1) return true;
  const auto continues = [&](npy_intp outer, npy_intp inner) { return outer == inner * axis.length; };
  if (rank > 0 && std::ranges::equal(axes[rank - 1].steps, axis.steps, continues)) {
    axes[rank - 1] = {axes[rank - 1].length * axis.length, axis.steps};
    return true;
  }
  if (rank == most_axes) return false;
  axes[rank++] = axis;
  return true;
}

bool Grid::bring_crosswise_axis_near() {
  for (int operand = 0; operand < most_operands; ++operand) {
    for (int axis = rank - 2; axis >= 0; --axis) {
      if (!runs_across(axes[axis], axes[rank - 1], operand)) continue;
      std::swap(axes[axis], axes[rank - 2]);
      return true;
    }
  }
  return false;
}

npy_intp Grid::size() const {
  npy_intp product = 1;
  for (int axis = 0; axis < rank; ++axis) product *= axes[axis].length;
  return product;
}

void Grid::for_each_block(npy_intp begin, npy_intp end, FunctionRef<void(const Block&)> visit) const {
  const Axis columns = rank > 0 ? axes[rank - 1] : Axis{1};
  const Axis rows = rank > 1 ? axes[rank - 2] : Axis{1};
  const npy_intp plane = rows.length * columns.length;
  while (begin < end) {
    Block block{data, rows, columns};
    std::array<npy_intp, most_axes> place;
    npy_intp rest = begin;
    for (int axis = rank - 1; axis >= 0; rest /= axes[axis--].length)
      block.data = advanced(block.data, axes[axis].steps, place[axis] = rest % axes[axis].length);
    // Those divisions would take longer than a small plane does.
    if (begin % plane == 0 && end - begin >= plane) {
      for (; end - begin >= plane; begin += plane) {
        visit(block);
        for (int axis = rank - 3; axis >= 0; --axis) {
          const bool wraps = ++place[axis] == axes[axis].length;
          block.data = advanced(block.data, axes[axis].steps, wraps ? 1 - std::exchange(place[axis], 0) : 1);
          if (!wraps) break;
        }
      }
      continue;
    }
    const npy_intp column = begin % columns.length;
    block.columns.length = std::min(columns.length - column, end - begin);
    block.rows.length =
        block.columns.length < columns.length
            ? 1
            : std::min(rows.length - (begin / columns.length % rows.length), (end - begin) / columns.length);
    visit(block);
    begin += block.rows.length * block.columns.length;
  }
}

// Tasks that end between two vectors, and between two lines of the cache, also keep the tails of NumPy's
// loops where they would have been.
int Grid::run(const Split& split, bool is_crosswise, FunctionRef<void(const Block&)> visit) const {
  const npy_intp count = size();
  const npy_intp row = rank > 1 ? axes[rank - 1].length : count;
  npy_intp alignment = count / row >= 8 * static_cast<npy_intp>(split.tasks) ? row : line_bytes;
  if (is_crosswise && count / row >= tile_side * split.threads) alignment = tile_side * row;
  return split.run_over(count, alignment,
                        [&](npy_intp begin, npy_intp end) { for_each_block(begin, end, visit); });
}

void copy_block(const Block& block, npy_intp element_bytes) {
  const Axis& rows = block.rows;
  const Axis& columns = block.columns;
  with_element_of(element_bytes, [&]<class Element>(Element) {
    if (columns.length <= 4) return copy_short_rows<Element>(block);
    if (runs_across(rows, columns, 1)) return copy_crosswise<Element>(block, rows, columns);
    if (runs_across(rows, columns, 0)) return copy_crosswise<Element>(block, columns, rows);
    for (npy_intp row = 0; row < rows.length; ++row) {
      const Pointers data = advanced(block.data, rows.steps, row);
      copy_elements<Element>(data[0], columns.steps[0], data[1], columns.steps[1], columns.length);
    }
  });
}

void copy_row(char* to, npy_intp to_step, const char* from, npy_intp from_step, npy_intp count,
              npy_intp element_bytes) {
  with_element_of(element_bytes, [&]<class Element>(Element) {
    copy_elements<Element>(to, to_step, from, from_step, count);
  });
}

void select_row(const Pointers& data, const Axis& row, npy_intp element_bytes) {
  with_element_of(element_bytes, [&]<class Element>(Element) { select_elements<Element>(data, row); });
}

}  // namespace shunt::numpy
