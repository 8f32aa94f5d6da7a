#include "frontends/numpy/hooks/sweep.hpp"

#include <algorithm>
#include <utility>

namespace shunt::numpy {

void loop_in_tiles(const Pointers& corner, const Axis& across, const Axis& along, npy_intp height,
                   npy_intp width, RowFunction loop) {
  for (npy_intp top = 0; top < across.length; top += height) {
    for (npy_intp left = 0; left < along.length; left += width) {
      const Axis part{std::min(width, along.length - left), along.steps};
      const Pointers data = advanced(corner, along.steps, left);
      for (npy_intp row = top; row < std::min(top + height, across.length); ++row)
        loop(advanced(data, across.steps, row), part);
    }
  }
}

Sweep::~Sweep() {
  if (iterator_ != nullptr) NpyIter_Deallocate(iterator_);
}

bool Sweep::add_input(PyObject* given, int type) {
  const bool is_one = is_a_number(given);
  if (!is_one &&
      (plain_array(given) == nullptr || !casts_.add(count_, PyArray_TYPE(as_array(given)), type, false)))
    return false;
  arrays_[count_] = is_one ? number_as(given, type) : shared(given);
  inputs_ = ++count_;
  return arrays_[count_ - 1] != nullptr;
}

bool Sweep::add_output(PyObject* given, int type) {
  if (given != nullptr) {
    PyArrayObject* array = plain_array(given);
    if (array == nullptr || !can_be_shared_out(array) || !casts_.add(count_, PyArray_TYPE(array), type, true))
      return false;
    // NumPy converts a result that overlaps an input in a step of its own, and warns under another name.
    const bool is_converted = !are_equivalent(PyArray_TYPE(array), type);
    for (int earlier = 0; earlier < count_; ++earlier) {
      PyArrayObject* other = as_array(arrays_[earlier]);
      const bool must_be_apart = earlier >= inputs_ || (is_converted && other != array);
      if (must_be_apart && other != nullptr && may_overlap(array, other)) return false;
    }
    arrays_[count_] = shared(given);
  }
  if (given == nullptr) casts_.add(count_, type, type, true);
  types_[count_++] = type;
  return true;
}

// Where NumPy needs no iterator, it does not look at the strides of axes of length 1.
NPY_ORDER Sweep::order_of_a_ufunc() const {
  PyArrayObject* first = nullptr;
  for (const Object& operand : std::span(arrays_).first(static_cast<size_t>(count_))) {
    PyArrayObject* array = as_array(operand);
    if (array == nullptr || PyArray_NDIM(array) == 0) continue;
    if (first == nullptr) first = array;
    if (!PyArray_ISFORTRAN(array) || !PyArray_SAMESHAPE(array, first)) return NPY_KEEPORDER;
  }
  return casts_.any() || count_ - inputs_ > 1 ? NPY_KEEPORDER : NPY_FORTRANORDER;
}

bool Sweep::prepare(NPY_ORDER order) {
  std::array<PyArrayObject*, most_operands> arrays{};
  std::array<PyArray_Descr*, most_operands> dtypes{};
  std::array<npy_uint32, most_operands> flags{};
  for (int operand = 0; operand < count_; ++operand) {
    arrays[operand] = as_array(arrays_[operand]);
    if (arrays[operand] == nullptr) dtypes[operand] = dtype_of(types_[operand]);
    flags[operand] = NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE |
                     (operand < inputs_ ? NPY_ITER_READONLY
                                        : NPY_ITER_WRITEONLY | NPY_ITER_UPDATEIFCOPY | NPY_ITER_ALLOCATE |
                                              NPY_ITER_NO_BROADCAST | NPY_ITER_NO_SUBTYPE);
  }
  iterator_ = NpyIter_MultiNew(count_, arrays.data(), NPY_ITER_EXTERNAL_LOOP | NPY_ITER_COPY_IF_OVERLAP,
                               order, NPY_NO_CASTING, flags.data(), dtypes.data());
  if (iterator_ == nullptr || NpyIter_GetNDim(iterator_) > Grid::most_axes) return false;

  std::array<Axis, Grid::most_axes> axes{};
  int rank = 0;
  for (int operand = 0; operand < count_; ++operand) {
    if (!arrays_[operand]) arrays_[operand] = shared(as_object(NpyIter_GetOperandArray(iterator_)[operand]));
    PyArrayObject* view = NpyIter_GetIterView(iterator_, operand);
    if (view == nullptr) return false;
    grid_.data[operand] = PyArray_BYTES(view);
    rank = PyArray_NDIM(view);
    for (int axis = 0; axis < rank; ++axis) {
      axes[axis].length = PyArray_DIM(view, axis);
      axes[axis].steps[operand] = PyArray_STRIDE(view, axis);
    }
    Py_DECREF(as_object(view));
  }
  for (int axis = 0; axis < rank; ++axis) grid_.add(axes[axis]);
  is_crosswise_ = grid_.bring_crosswise_axis_near();
  // A ufunc gives a number where an array would have no axes.
  return PyArray_NDIM(as_array(arrays_[inputs_])) > 0;
}

void Sweep::run_block(const Block& block, RowFunction loop) const {
  const auto with_casts = [&](const Pointers& data, const Axis& row) { casts_.run(data, row, loop); };
  const auto& [data, rows, columns] = block;
  constexpr npy_intp shortest_row = 8;
  constexpr npy_intp rows_in_the_cache = 512;
  if (columns.length < shortest_row && rows.length > columns.length)
    return loop_in_tiles(data, columns, rows, shortest_row, rows_in_the_cache, with_casts);
  loop_in_tiles(data, rows, columns, is_crosswise_ ? 16 : 1, is_crosswise_ ? 128 : columns.length,
                with_casts);
}

int Sweep::run(const Split& split, RowFunction loop) {
  const WithoutTheGil released;
  return grid_.run(split, is_crosswise_, [&](const Block& block) { run_block(block, loop); });
}

int Sweep::copy(const Split& split) {
  const npy_intp bytes = bytes_of(types_[1]);
  if (casts_.any()) {
    return run(split, [&](const Pointers& data, const Axis& row) {
      copy_row(data[1], row.steps[1], data[0], row.steps[0], row.length, bytes);
    });
  }
  std::swap(grid_.data[0], grid_.data[1]);
  for (Axis& axis : std::span(grid_.axes).first(static_cast<size_t>(grid_.rank)))
    std::swap(axis.steps[0], axis.steps[1]);
  const WithoutTheGil released;
  return grid_.run(split, is_crosswise_, [&](const Block& block) { copy_block(block, bytes); });
}

Object Sweep::results() {
  // This writes back an output that overlapped an input.
  if (NpyIter_Deallocate(std::exchange(iterator_, nullptr)) != NPY_SUCCEED)
    return commit_to_this_call(), nullptr;
  if (count_ == inputs_ + 1) return std::move(arrays_[inputs_]);
  return Object(PyTuple_Pack(2, arrays_[inputs_].get(), arrays_[inputs_ + 1].get()));
}

npy_intp broadcast_size_of(std::span<PyObject* const> operands) {
  npy_intp size = 1;
  for (int from_the_end = 1;; ++from_the_end) {
    npy_intp length = -1;
    for (PyObject* operand : operands) {
      if (operand == nullptr || !PyArray_CheckExact(operand) ||
          PyArray_NDIM(as_array(operand)) < from_the_end)
        continue;
      const npy_intp own = PyArray_DIM(as_array(operand), PyArray_NDIM(as_array(operand)) - from_the_end);
      if (own != 1 || length < 0) length = own;
    }
    if (length < 0) return size;
    if (__builtin_mul_overflow(size, length, &size)) return 0;
  }
}

}  // namespace shunt::numpy
