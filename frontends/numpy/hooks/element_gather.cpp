// `a[i, j]` with an array of indices for each axis, as in `take_along_axis` and interpolation on a grid.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "frontends/numpy/hooks/grid.hpp"
#include "frontends/numpy/hooks/handlers.hpp"

namespace shunt::numpy {
namespace {

// The grid's first operand is the result.
constexpr int most_indices = most_operands - 1;

/// The index arrays, broadcast against each other.
struct Indices {
  /// Nothing unless NumPy would give their result in C order.
  static std::optional<Indices> in(PyObject* tuple) {
    Indices indices{.count = static_cast<int>(Py_SIZE(tuple))};
    for (int each = 0; each < indices.count; ++each) {
      PyArrayObject* array = indices.arrays[each] = plain_array(PyTuple_GetItem(tuple, each));
      if (array == nullptr || PyArray_TYPE(array) != NPY_INTP || PyArray_NDIM(array) > Grid::most_axes ||
          (PyArray_NDIM(array) > 1 && !PyArray_IS_C_CONTIGUOUS(array)))
        return std::nullopt;
      indices.rank = std::max(indices.rank, PyArray_NDIM(array));
    }
    for (int axis = 0; axis < indices.rank; ++axis) {
      npy_intp& length = indices.shape[axis] = 1;
      for (int each = 0; each < indices.count; ++each) {
        const int own = indices.own_axis(each, axis);
        if (own < 0) continue;
        if (length != 1 && length != PyArray_DIM(indices.arrays[each], own)) return std::nullopt;
        length = PyArray_DIM(indices.arrays[each], own);
      }
      if (__builtin_mul_overflow(indices.size, length, &indices.size)) return std::nullopt;
    }
    return indices;
  }

  /// Negative where that array is repeated.
  [[nodiscard]] int own_axis(int each, int axis) const {
    const int own = axis - rank + PyArray_NDIM(arrays[each]);
    return own >= 0 && PyArray_DIM(arrays[each], own) != 1 ? own : -1;
  }

  [[nodiscard]] Grid grid_with(PyArrayObject* result) const {
    Grid grid;
    grid.data[0] = PyArray_BYTES(result);
    for (int each = 0; each < count; ++each) grid.data[each + 1] = PyArray_BYTES(arrays[each]);
    for (int axis = 0; axis < rank; ++axis) {
      Axis next{shape[axis], {PyArray_STRIDE(result, axis)}};
      for (int each = 0; each < count; ++each) {
        if (const int own = own_axis(each, axis); own >= 0)
          next.steps[each + 1] = PyArray_STRIDE(arrays[each], own);
      }
      grid.add(next);
    }
    return grid;
  }

  int count;
  std::array<PyArrayObject*, most_indices> arrays{};
  int rank = 0;
  std::array<npy_intp, Grid::most_axes> shape{};
  npy_intp size = 1;
};

struct Table {
  const char* data;
  int rank;
  std::array<npy_intp, most_indices> lengths;
  std::array<npy_intp, most_indices> steps;
};

/// False if an index is out of bounds.
template <class Element, int Rank>
bool gather_block(const Table table, const Block block) {
  for (npy_intp row = 0; row < block.rows.length; ++row) {
    const Pointers data = advanced(block.data, block.rows.steps, row);
    const Steps& steps = block.columns.steps;
    for (npy_intp at = 0; at < block.columns.length; ++at) {
      const char* element = table.data;
      for (int axis = 0; axis < Rank; ++axis) {
        npy_intp place = *reinterpret_cast<const npy_intp*>(data[axis + 1] + (at * steps[axis + 1]));
        place += place < 0 ? table.lengths[axis] : 0;
        if (static_cast<npy_uintp>(place) >= static_cast<npy_uintp>(table.lengths[axis])) return false;
        element += place * table.steps[axis];
      }
      std::memcpy(data[0] + (at * steps[0]), element, sizeof(Element));
    }
  }
  return true;
}

Object gather_on_threads(PyArrayObject* array, const Indices& indices, const Split& split) {
  Object result =
      new_array(PyArray_TYPE(array), std::span(indices.shape).first(static_cast<size_t>(indices.rank)));
  if (!result) return nullptr;
  Table table{PyArray_BYTES(array), indices.count};
  std::copy_n(PyArray_DIMS(array), table.rank, table.lengths.begin());
  std::copy_n(PyArray_STRIDES(array), table.rank, table.steps.begin());
  const Grid grid = indices.grid_with(as_array(result));
  std::atomic<bool> is_in_bounds = true;
  with_element_of(PyArray_ITEMSIZE(array), [&]<class Element>(Element) {
    constexpr std::array by_rank{gather_block<Element, 1>, gather_block<Element, 2>,
                                 gather_block<Element, 3>};
    static_assert(by_rank.size() == most_indices);
    const WithoutTheGil released;
    grid.run(split, false, [&](const Block& block) {
      if (!by_rank[table.rank - 1](table, block)) is_in_bounds = false;
    });
  });
  return is_in_bounds ? std::move(result) : nullptr;
}

}  // namespace

PyObject* gather_elements(PyObject* given, PyObject* tuple, FunctionRef<PyObject*()> original) {
  if (Py_SIZE(tuple) > most_indices || Py_SIZE(tuple) != PyArray_NDIM(as_array(given))) return original();
  const std::optional<Indices> indices = Indices::in(tuple);
  if (!indices || indices->rank == 0 || indices->size < least_size(fewest_elements)) return original();
  PyArrayObject* array = plain_array(given);
  if (array == nullptr || context().is_in_a_task) return original();
  Work work{"take", PyArray_TYPE(array), static_cast<double>(indices->size), 3e-9, 2 * grain_of_a_loop};
  work.tell_apart_by(&most_indices);  // from a gather along one axis
  work.tell_apart_by_layout(array);
  return race(work, [&](const Split& split) { return gather_on_threads(array, *indices, split); }, original);
}

}  // namespace shunt::numpy
