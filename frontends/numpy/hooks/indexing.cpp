// `a[mask]`, `a[indices]` and `take`, and assignments through masks and slices.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "frontends/numpy/hooks/grid.hpp"
#include "frontends/numpy/hooks/handlers.hpp"

namespace shunt::numpy {
namespace {

binaryfunc original_get = nullptr;
objobjargproc original_set = nullptr;
npy_intp fewest_to_index = 0;
bool assigns_to_slices = false;
bool takes_index_arrays = false;

/// An array as items that an index selects, each of which lies together in memory.
struct Items {
  /// Nothing unless its axes from `first` on make such items, and those before lie evenly.
  static std::optional<Items> of(PyArrayObject* array, int first) {
    if (array == nullptr || first > PyArray_NDIM(array)) return std::nullopt;
    const std::span<const npy_intp> shape(PyArray_DIMS(array) + first,
                                          static_cast<size_t>(PyArray_NDIM(array) - first));
    const npy_intp bytes =
        std::accumulate(shape.begin(), shape.end(), PyArray_ITEMSIZE(array), std::multiplies<>());
    if (PyArray_IS_C_CONTIGUOUS(array)) return Items{PyArray_BYTES(array), bytes, bytes, shape};
    if (PyArray_NDIM(array) == 1 && first == 1)
      return Items{PyArray_BYTES(array), PyArray_STRIDE(array, 0), bytes, shape};
    return std::nullopt;
  }

  /// Calls `visit` with a function that copies one.
  template <class Visit>
  void with_copier(const Visit& visit) const {
    if (bytes > 16 || !std::has_single_bit(static_cast<size_t>(bytes))) {
      return visit(
          [count = static_cast<size_t>(bytes)](char* to, const char* from) { std::memcpy(to, from, count); });
    }
    with_element_of(bytes, [&]<class Element>(Element) {
      visit([](char* to, const char* from) { std::memcpy(to, from, sizeof(Element)); });
    });
  }

  template <class Copy>
  void copy_run(const Copy& copy, char* to, npy_intp to_step, const char* from, npy_intp from_step,
                npy_intp count) const {
    if (count > 2 && to_step == bytes && from_step == bytes)
      return static_cast<void>(std::memcpy(to, from, static_cast<size_t>(count * bytes)));
    for (npy_intp at = 0; at < count; ++at) copy(to + (at * to_step), from + (at * from_step));
  }

  char* data;
  npy_intp step;
  npy_intp bytes;
  std::span<const npy_intp> shape;
};

class Mask {
 public:
  /// Counts its true elements.
  Mask(PyArrayObject* mask, const Split& split)
      : flags_(PyArray_BYTES(mask)),
        size_(size_of(mask)),
        split_(split),
        counts_(static_cast<size_t>(split.tasks) + 1) {
    const WithoutTheGil released;
    split.run(split.tasks, [&](int64_t task) {
      npy_intp count = 0;
      // A count in one byte vectorises far better.
      for (npy_intp at = begin_of(task), end = begin_of(task + 1); at < end; at += 240) {
        uint8_t some = 0;
        for (npy_intp next = at; next < std::min(at + 240, end); ++next) some += flags_[next] != 0 ? 1 : 0;
        count += some;
      }
      counts_[task + 1] = count;
    });
    std::partial_sum(counts_.begin(), counts_.end(), counts_.begin());
  }

  [[nodiscard]] npy_intp count() const { return counts_.back(); }

  /// Calls `visit` with the place of each true element, how many come before it, and 1. Where many follow
  /// each other, it gets the first of them and their count.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const WithoutTheGil released;
    split_.run(split_.tasks, [&](int64_t task) {
      constexpr uint64_t low_bits = 0x7F7F7F7F7F7F7F7FU;
      // Another thread of the program's may be writing the mask, which must not lead out of bounds.
      const npy_intp last = counts_[task + 1];
      const npy_intp end = begin_of(task + 1);
      npy_intp number = counts_[task];
      npy_intp at = begin_of(task);
      for (; at + 64 <= end && number < last; at += 64) {
        uint64_t bits = 0;
        for (int part = 0; part < 64; part += 8) {
          uint64_t word = 0;
          std::memcpy(&word, flags_ + at + part, sizeof word);
          // The top bit of each byte that is not 0, and then those eight bits together.
          bits |= ((((word & low_bits) + low_bits) | word) & ~low_bits) * 0x0002040810204081U >> 56 << part;
        }
        // They are counted only in a word that has eight in a row somewhere.
        const uint64_t pairs = bits & bits >> 1;
        const uint64_t fours = pairs & pairs >> 2;
        while ((fours & fours >> 4) != 0 && bits != 0 && number < last) {
          const int first = std::countr_zero(bits);
          const npy_intp count = std::min<npy_intp>(std::countr_one(bits >> first), last - number);
          visit(at + first, std::exchange(number, number + count), count);
          bits &= bits + (uint64_t{1} << first);
        }
        for (; bits != 0 && number < last; bits &= bits - 1) visit(at + std::countr_zero(bits), number++, 1);
      }
      for (; at < end && number < last; ++at) {
        if (flags_[at] != 0) visit(at, number++, 1);
      }
    });
  }

 private:
  [[nodiscard]] npy_intp begin_of(int64_t task) const { return size_ * task / split_.tasks; }

  const char* flags_;
  npy_intp size_;
  const Split& split_;
  std::vector<npy_intp> counts_;
};

/// Null unless it is a dense array of that type with an axis.
PyArrayObject* index_array(PyObject* index, int type) {
  PyArrayObject* array = plain_array(index);
  return array != nullptr && PyArray_TYPE(array) == type && PyArray_NDIM(array) > 0 &&
                 PyArray_IS_C_CONTIGUOUS(array)
             ? array
             : nullptr;
}

std::optional<Items> items_under(PyArrayObject* array, PyArrayObject* mask) {
  const std::optional<Items> items = Items::of(array, PyArray_NDIM(mask));
  return items && items->bytes > 0 && size_of(mask) > 0 &&
                 std::equal(PyArray_DIMS(mask), PyArray_DIMS(mask) + PyArray_NDIM(mask), PyArray_DIMS(array))
             ? items
             : std::nullopt;
}

Work work_of_indexing(const char* name, PyArrayObject* array, npy_intp count, const Items& items) {
  Work work{name, PyArray_TYPE(array), static_cast<double>(count),
            1e-9 + (0.1e-9 * static_cast<double>(items.bytes)), 2 * grain_of_a_loop};
  work.tell_apart_by(name);
  work.tell_apart_by(static_cast<uint64_t>(items.bytes));
  return work;
}

PyObject* select_by_mask(PyArrayObject* array, PyArrayObject* mask, FunctionRef<PyObject*()> original) {
  const std::optional<Items> found = items_under(array, mask);
  if (!found) return original();
  const auto own = [&, items = *found](const Split& split) {
    const Mask chosen(mask, split);
    std::vector<npy_intp> shape{chosen.count()};
    shape.insert(shape.end(), items.shape.begin(), items.shape.end());
    Object result = new_array(PyArray_TYPE(array), shape);
    if (!result) return result;
    items.with_copier([&, to = PyArray_BYTES(as_array(result))](const auto& copy) {
      chosen.for_each([=](npy_intp place, npy_intp number, npy_intp count) {
        items.copy_run(copy, to + (number * items.bytes), items.bytes, items.data + (place * items.step),
                       items.step, count);
      });
    });
    return result;
  };
  return race(work_of_indexing("mask", array, size_of(mask), *found), own, original);
}

PyObject* assign_by_mask(PyArrayObject* array, PyArrayObject* mask, PyObject* value,
                         FunctionRef<PyObject*()> original) {
  const std::optional<Items> found = items_under(array, mask);
  if (!found || !found->shape.empty() || !can_be_shared_out(array) || may_overlap(array, mask))
    return original();
  const auto own = [&, items = *found](const Split& split) -> Object {
    const Object given = is_a_number(value) ? number_as(value, PyArray_TYPE(array)) : shared(value);
    PyArrayObject* values = plain_array(given.get());
    if (values == nullptr || PyArray_NDIM(values) > 1 ||
        !are_equivalent(PyArray_TYPE(values), PyArray_TYPE(array)) || may_overlap(array, values))
      return nullptr;
    const Mask chosen(mask, split);
    if (size_of(values) != 1 && size_of(values) != chosen.count()) return nullptr;
    items.with_copier([&, from = PyArray_BYTES(values),
                       step = size_of(values) == 1 ? 0 : PyArray_STRIDE(values, 0)](const auto& copy) {
      chosen.for_each([=](npy_intp place, npy_intp number, npy_intp count) {
        items.copy_run(copy, items.data + (place * items.step), items.step, from + (number * step), step,
                       count);
      });
    });
    return shared(Py_None);
  };
  Work work = work_of_indexing("mask", array, size_of(mask), *found);
  work.tell_apart_by(Py_TYPE(value));
  return race(work, own, original);
}

/// `axis` is -1 for the flat array.
PyObject* gather(PyArrayObject* array, int axis, PyArrayObject* indices, FunctionRef<PyObject*()> original) {
  const std::optional<Items> found = Items::of(array, axis < 0 ? PyArray_NDIM(array) : axis + 1);
  if (!found || size_of(array) == 0) return original();
  std::vector<npy_intp> shape(PyArray_DIMS(array), PyArray_DIMS(array) + std::max(axis, 0));
  shape.insert(shape.end(), PyArray_DIMS(indices), PyArray_DIMS(indices) + PyArray_NDIM(indices));
  const npy_intp count = std::accumulate(shape.begin(), shape.end(), npy_intp{1}, std::multiplies<>());
  shape.insert(shape.end(), found->shape.begin(), found->shape.end());
  if (count * found->bytes < fewest_to_index * PyArray_ITEMSIZE(array)) return original();
  const auto own = [&, items = *found](const Split& split) -> Object {
    Object result = new_array(PyArray_TYPE(array), shape);
    if (!result) return nullptr;
    const npy_intp length = axis < 0 ? size_of(array) : PyArray_DIM(array, axis);
    const npy_intp in_a_row = size_of(indices);
    const auto* places = static_cast<const npy_intp*>(PyArray_DATA(indices));
    char* to = PyArray_BYTES(as_array(result));
    std::atomic<bool> is_in_bounds = true;
    items.with_copier([&](const auto& copy) {
      const WithoutTheGil released;
      split.run_over(count, 16, [=, &is_in_bounds](npy_intp begin, npy_intp end) {
        const char* row = items.data + (begin / in_a_row * length * items.step);
        for (npy_intp at = begin, column = begin % in_a_row; at < end; ++at) {
          const npy_intp place = places[column];
          if (place < -length || place >= length) return is_in_bounds.store(false);
          copy(to + (at * items.bytes), row + ((place < 0 ? place + length : place) * items.step));
          if (++column == in_a_row) column = 0, row += length * items.step;
        }
      });
    });
    return is_in_bounds ? std::move(result) : nullptr;
  };
  return race(work_of_indexing("take", array, count, *found), own, original);
}

[[gnu::noinline]] PyObject* get_by_array(PyObject* self, PyObject* index) {
  const auto original = [&] { return original_get(self, index); };
  PyArrayObject* array = plain_array(self);
  if (array == nullptr || PyArray_NDIM(array) == 0 || context().is_in_a_task) return original();
  if (PyArrayObject* indices = index_array(index, NPY_INTP)) return gather(array, 0, indices, original);
  PyArrayObject* mask = index_array(index, NPY_BOOL);
  return mask != nullptr && size_of(array) >= fewest_to_index ? select_by_mask(array, mask, original)
                                                              : original();
}

PyObject* get_item(PyObject* self, PyObject* index) {
  if (PyTuple_CheckExact(index) && Py_SIZE(index) > 0 && PyArray_CheckExact(PyTuple_GetItem(index, 0)))
    return gather_elements(self, index, [&] { return original_get(self, index); });
  if (!PyArray_CheckExact(index)) return original_get(self, index);
  const npy_intp size = elements_in(index);
  const bool may_be_large = size >= fewest_to_index || (size > 0 && PyArray_NDIM(as_array(self)) > 1 &&
                                                        elements_in(self) >= fewest_to_index);
  return (may_be_large ? get_by_array : original_get)(self, index);
}

bool is_a_range(PyObject* index) { return PySlice_Check(index) || index == Py_Ellipsis; }

/// Whether it gives a view, which may be large. Making the view costs as much as a small assignment.
bool may_select_much(PyObject* self, PyObject* index, PyObject* value) {
  const bool is_a_tuple = PyTuple_CheckExact(index);
  const bool has_a_large_value = elements_in(value) >= fewest_to_index;
  const Py_ssize_t count = is_a_tuple ? PyTuple_Size(index) : 1;
  npy_intp size = has_a_large_value ? 0 : size_of(as_array(self));
  bool has_met_an_ellipsis = false;
  for (Py_ssize_t place = 0; place < count; ++place) {
    PyObject* part = is_a_tuple ? PyTuple_GetItem(index, place) : index;
    if (!is_a_range(part) && !PyLong_CheckExact(part)) return false;
    has_met_an_ellipsis = has_met_an_ellipsis || part == Py_Ellipsis;
    const Py_ssize_t axis = has_met_an_ellipsis ? PyArray_NDIM(as_array(self)) - count + place : place;
    if (has_a_large_value || part == Py_Ellipsis) continue;
    if (axis < 0 || axis >= PyArray_NDIM(as_array(self))) return false;
    const npy_intp length = PyArray_DIM(as_array(self), static_cast<int>(axis));
    Py_ssize_t start = 0;
    Py_ssize_t stop = 1;
    Py_ssize_t step = 1;
    if (PySlice_Check(part) && PySlice_Unpack(part, &start, &stop, &step) != 0) return PyErr_Clear(), false;
    size = size / length * PySlice_AdjustIndices(length, &start, &stop, step);
    if (size < fewest_to_index) return false;
  }
  return true;
}

[[gnu::noinline]] int set_in_a_large_array(PyObject* self, PyObject* index, PyObject* value) {
  const auto original = [&] { return original_set(self, index, value) == 0 ? Py_NewRef(Py_None) : nullptr; };
  const auto status_of = [](PyObject* result) { return Object(result) ? 0 : -1; };
  if (PyArray_CheckExact(index)) {
    PyArrayObject* mask =
        takes_index_arrays && !context().is_in_a_task ? index_array(index, NPY_BOOL) : nullptr;
    if (mask != nullptr) return status_of(assign_by_mask(plain_array(self), mask, value, original));
  } else if (assigns_to_slices && may_select_much(self, index, value) && !context().is_in_a_task &&
             plain_array(self) != nullptr && PyArray_ISWRITEABLE(as_array(self))) {
    if (const Object view{original_get(self, index)})
      return status_of(assign(plain_array(view.get()), value, original));
    PyErr_Clear();
  }
  return original_set(self, index, value);
}

/// As in a loop over scalars, where each nanosecond shows.
bool names_an_element(PyObject* index, int rank) {
  if (!PyTuple_CheckExact(index)) return rank == 1 && PyLong_CheckExact(index);
  return rank > 0 && Py_SIZE(index) == rank && PyLong_CheckExact(PyTuple_GetItem(index, rank - 1)) &&
         PyLong_CheckExact(PyTuple_GetItem(index, 0));
}

int set_item(PyObject* self, PyObject* index, PyObject* value) {
  const bool is_small = value == nullptr || elements_in(self) < fewest_to_index ||
                        names_an_element(index, PyArray_NDIM(as_array(self)));
  return (is_small ? original_set : set_in_a_large_array)(self, index, value);
}

}  // namespace

bool hook_indexing(bool takes_slices, bool takes_arrays) {
  void** slots = mapping_slots_of(&PyArray_Type);
  if (slots == nullptr || original_set != nullptr) return false;
  fewest_to_index = least_size(fewest_elements);
  assigns_to_slices = takes_slices;
  takes_index_arrays = takes_arrays;
  original_get = reinterpret_cast<binaryfunc>(slots[1]);
  original_set = reinterpret_cast<objobjargproc>(std::exchange(slots[2], reinterpret_cast<void*>(set_item)));
  if (takes_arrays) slots[1] = reinterpret_cast<void*>(get_item);
  return true;
}

PyObject* serve_take(const Call& call, npy_intp size) {
  const auto arguments = call.bind({"", "indices", "axis", "out", "mode"});
  if (!arguments) return call.original();
  const auto [given, index, axis, out, mode] = *arguments;
  PyArrayObject* array = plain_array(given);
  PyArrayObject* indices = index_array(index, NPY_INTP);
  if (array == nullptr || indices == nullptr || PyArray_NDIM(array) == 0 || !is_absent(out) ||
      (mode != nullptr && !equals(mode, "raise")))
    return call.original();
  const std::optional<int> along = is_absent(axis) ? -1 : axis_in(axis, PyArray_NDIM(array));
  if (!along) return call.original();
  const auto on_the_host = [&] { return gather(array, *along, indices, call.original); };
  // A device gains only on single elements that miss the caches, and has to be sent the whole array.
  const bool may_gain = (*along < 0 || PyArray_NDIM(array) == 1) && size_of(indices) >= size_of(array);
  return may_gain ? serve_on_a_device_or(call, size, on_the_host) : on_the_host();
}

}  // namespace shunt::numpy
