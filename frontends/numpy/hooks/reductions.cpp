// `ufunc.reduce`, and so `sum`, `mean`, `max`, `any` and their like. Floating-point numbers are added in
// NumPy's order.
#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <vector>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/hooks/loops.hpp"
#include "frontends/numpy/hooks/short_sums.hpp"
#include "frontends/numpy/hooks/sweep.hpp"

namespace shunt::numpy {
namespace {

enum class Start { zero, truth, first_element };

constexpr std::pair<std::string_view, Start> known_reductions[]{{"add", Start::zero},
                                                                {"logical_or", Start::zero},
                                                                {"logical_xor", Start::zero},
                                                                {"bitwise_or", Start::zero},
                                                                {"bitwise_xor", Start::zero},
                                                                {"logical_and", Start::truth},
                                                                {"maximum", Start::first_element},
                                                                {"minimum", Start::first_element},
                                                                {"fmax", Start::first_element},
                                                                {"fmin", Start::first_element}};

/// Before 2.3, NumPy adds up one buffer's worth of a row after the other, even if it uses no buffer.
npy_intp longest_pairwise_run() {
  constexpr int api_of_2_3 = 0x14;
  return PyArray_RUNTIME_VERSION < api_of_2_3 ? NPY_BUFSIZE : NPY_MAX_INTP / 2;
}

/// The operands of its grids are the totals, the terms, and the totals again.
class Reduction {
 public:
  Reduction(const Loop& loop, Start start, const Grid& grid) : loop_(loop), start_(start), grid_(grid) {}

  bool take_terms_of(int type) {
    const int own = loop_.types[1];
    const bool is_inexact = !PyTypeNum_ISINTEGER(own) && own != NPY_BOOL;
    // A sum of narrow integers is exact in double precision too.
    const bool is_exact = own == NPY_DOUBLE && !PyTypeNum_ISFLOAT(type) && bytes_of(type) <= 4;
    minds_order_ = start_ == Start::zero && is_inexact && !is_exact;
    if (!casts_.add(1, type, own, false) || own == NPY_HALF) return false;
    if (casts_.any() && (minds_order_ || start_ == Start::first_element)) return false;
    // NumPy's buffers may join such rows, and add them as one.
    return !minds_order_ || grid_.rank < 2 || is_kept(grid_.rank - 1) || is_kept(grid_.rank - 2);
  }

  /// The totals lie together. Gives the floating-point flags, or nothing if there is no way to share the
  /// work.
  std::optional<int> run(const Split& split, npy_intp totals) {
    const WithoutTheGil released;
    int axis = -1;
    npy_intp parts = 0;
    for (int each = 0; each < grid_.rank && parts < split.tasks; ++each) {
      const npy_intp its = is_kept(each) ? grid_.axes[each].length / alignment_along(each) : 0;
      if (its > parts) axis = each, parts = its;
    }
    constexpr npy_intp most_partial_totals = 4096;
    if (parts < split.threads && !minds_order_ && totals <= most_partial_totals && !is_kept(0))
      return run_with_partial_totals(split, totals);
    if (grid_.rank == 1 && !is_kept(0))
      return grid_.size() > longest_pairwise_run() ? run_by_buffers(split) : run_pairwise(split);
    if (parts < 2 && has_short_rows()) return split.run(1, [&](int64_t /*task*/) { reduce(grid_); });
    if (parts < 2) return std::nullopt;
    return split.run_over(grid_.axes[axis].length, alignment_along(axis),
                          [&](npy_intp begin, npy_intp end) { reduce(part_of(axis, begin, end)); });
  }

 private:
  [[nodiscard]] bool is_kept(int axis) const { return grid_.axes[axis].steps[0] != 0; }
  [[nodiscard]] npy_intp bytes() const { return bytes_of(loop_.types[0]); }
  [[nodiscard]] npy_intp alignment_along(int axis) const {
    return axis == grid_.rank - 1 && !preload.is_forced ? 64 : 1;
  }

  /// Whether it has a way with its rows that spares NumPy's call for each.
  [[nodiscard]] bool has_short_rows() const {
    if (grid_.rank < 2 || (minds_order_ && !PyTypeNum_ISFLOAT(loop_.types[0]))) return false;
    const npy_intp length = grid_.axes[grid_.rank - 1].length;
    return length <= longest_short_row &&
           (minds_order_ || grid_.axes[longest_axis_of(grid_)].length > length);
  }

  static int longest_axis_of(const Grid& grid) {
    const auto outer = std::span(grid.axes).first(static_cast<size_t>(grid.rank - 1));
    return static_cast<int>(std::ranges::max_element(outer, {}, &Axis::length) - outer.begin());
  }

  void reduce_short_rows(Grid part) const {
    if (!minds_order_) std::swap(part.axes[longest_axis_of(part)], part.axes[part.rank - 2]);
    part.for_each_block(0, part.size(), [&](const Block& block) {
      if (!minds_order_) return reduce_by_columns(block);
      (loop_.types[0] == NPY_FLOAT ? add_short_rows<float> : add_short_rows<double>)(block);
    });
  }

  void reduce_by_columns(const Block& block) const {
    const npy_intp rows_in_the_cache = 2048 / block.columns.length;
    loop_in_tiles(block.data, block.columns, block.rows, block.columns.length, rows_in_the_cache,
                  [&](const Pointers& data, const Axis& row) { casts_.run(data, row, loop_); });
  }

  [[nodiscard]] Grid part_of(int axis, npy_intp begin, npy_intp end, char* totals = nullptr) const {
    Grid part = grid_;
    part.data = advanced(part.data, part.axes[axis].steps, begin);
    part.axes[axis].length = end - begin;
    if (totals != nullptr) part.data[0] = part.data[2] = totals;
    return part;
  }

  void reduce(const Grid& part) const {
    alignas(16) char identity[16]{start_ == Start::truth ? char{1} : char{0}};
    Grid first;
    first.data = {part.data[0], start_ == Start::first_element ? part.data[1] : identity};
    for (int axis = 0; axis < part.rank; ++axis) {
      const auto& [length, steps] = part.axes[axis];
      if (is_kept(axis)) first.add({length, {steps[0], start_ == Start::first_element ? steps[1] : 0}});
    }
    first.for_each_block(0, first.size(), [&](const Block& block) { copy_block(block, bytes()); });
    if (has_short_rows()) return reduce_short_rows(part);
    const npy_intp longest = longest_pairwise_run();
    part.for_each_block(0, part.size(), [&](const Block& block) {
      const auto& [length, steps] = block.columns;
      for (npy_intp row = 0; row < block.rows.length; ++row) {
        for (npy_intp done = 0; done < length; done += longest) {
          casts_.run(advanced(advanced(block.data, block.rows.steps, row), steps, done),
                     {std::min(longest, length - done), steps}, loop_);
        }
      }
    });
  }

  void combine(char* totals, char* others, npy_intp count) const {
    loop_({totals, others, totals}, {count, {bytes(), bytes(), bytes()}});
  }

  /// Each has lines of the cache to itself.
  struct Partials {
    Partials(npy_intp count, npy_intp bytes)
        : lines((bytes / 64) + 2), memory(static_cast<size_t>(count * lines)) {}
    char* operator[](npy_intp index) { return memory[static_cast<size_t>(index * lines)].data(); }

    npy_intp lines;
    std::vector<std::array<char, 64>> memory;
  };

  [[nodiscard]] int combine_in_order(const Split& split, Partials& partials, npy_intp count,
                                     npy_intp totals) const {
    return split.run(1, [&](int64_t /*task*/) {
      for (npy_intp part = 1; part < count; ++part) combine(partials[0], partials[part], totals);
      std::memcpy(grid_.data[0], partials[0], static_cast<size_t>(totals * bytes()));
    });
  }

  int run_with_partial_totals(const Split& split, npy_intp totals) const {
    const npy_intp length = grid_.axes[0].length;
    const npy_intp count = std::min<npy_intp>(split.tasks, length);
    Partials partials(count, totals * bytes());
    const int flags = split.run(count, [&](int64_t task) {
      reduce(part_of(0, length * task / count, length * (task + 1) / count, partials[task]));
    });
    return flags | combine_in_order(split, partials, count, totals);
  }

  [[nodiscard]] int run_by_buffers(const Split& split) const {
    const npy_intp length = grid_.size();
    const npy_intp count = (length + NPY_BUFSIZE - 1) / NPY_BUFSIZE;
    Partials partials(count, bytes());
    const int flags = split.run_over(count, 1, [&](npy_intp begin, npy_intp end) {
      for (npy_intp part = begin; part < end; ++part)
        reduce(part_of(0, part * NPY_BUFSIZE, std::min(length, (part + 1) * NPY_BUFSIZE), partials[part]));
    });
    return flags | combine_in_order(split, partials, count, 1);
  }

  // NumPy halves a run of more than 128 real numbers, at a multiple of 8. The tasks are one level of that
  // tree.
  std::optional<int> run_pairwise(const Split& split) const {
    const npy_intp reals = PyTypeNum_ISCOMPLEX(loop_.types[0]) ? 2 : 1;
    std::vector<npy_intp> edges{0, grid_.axes[0].length};
    while (std::ssize(edges) <= split.tasks && edges[1] * reals > 128) {
      std::vector<npy_intp> finer{0};
      for (size_t part = 1; part < edges.size(); ++part) {
        finer.insert(
            finer.end(),
            {edges[part - 1] + ((edges[part] - edges[part - 1]) * reals / 16 * 8 / reals), edges[part]});
      }
      edges = std::move(finer);
    }
    const npy_intp count = std::ssize(edges) - 1;
    Partials partials(count, bytes());
    int flags = split.run(
        count, [&](int64_t task) { reduce(part_of(0, edges[task], edges[task + 1], partials[task])); });
    flags |= split.run(1, [&](int64_t /*task*/) {
      for (npy_intp distance = 1; distance < count; distance *= 2) {
        for (npy_intp left = 0; left < count; left += 2 * distance)
          combine(partials[left], partials[left + distance], 1);
      }
    });
    std::memcpy(grid_.data[0], partials[0], static_cast<size_t>(bytes()));
    return flags;
  }

  const Loop& loop_;
  Start start_;
  const Grid& grid_;
  Casts casts_;
  bool minds_order_ = false;
};

/// A bit for each axis.
std::optional<uint64_t> reduced_axes_in(PyObject* argument, int rank) {
  if (argument == nullptr) return 1;
  if (argument == Py_None) return (uint64_t{1} << rank) - 1;
  const bool is_a_tuple = PyTuple_CheckExact(argument);
  uint64_t axes = 0;
  for (Py_ssize_t index = 0; index < (is_a_tuple ? PyTuple_Size(argument) : 1); ++index) {
    const std::optional<int> axis = axis_in(is_a_tuple ? PyTuple_GetItem(argument, index) : argument, rank);
    if (!axis) return std::nullopt;
    axes |= uint64_t{1} << *axis;
  }
  return axes;
}

/// Outermost first, as NumPy's iterator has them. Nothing if strides do not settle that.
std::optional<std::vector<int>> long_axes_in_order(PyArrayObject* array) {
  std::vector<int> axes;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) > 1) axes.push_back(axis);
  }
  const auto stride = [&](int axis) { return std::abs(PyArray_STRIDE(array, axis)); };
  std::ranges::sort(axes, std::greater<>(), stride);
  if (axes.empty() || stride(axes.back()) == 0 || std::ranges::adjacent_find(axes, {}, stride) != axes.end())
    return std::nullopt;
  return axes;
}

/// The original's answer for zeros that lie like the array, but with at most two along each axis. It has the
/// type and the layout of the true answer, and shows that the arguments are valid.
Object answer_in_miniature(const Call& call, PyArrayObject* array, const std::vector<int>& order) {
  const auto rank = static_cast<size_t>(PyArray_NDIM(array));
  std::vector<npy_intp> shape(rank, 1);
  std::vector<npy_intp> strides(rank, PyArray_ITEMSIZE(array));
  for (size_t place = 0; place < order.size(); ++place) {
    shape[order[place]] = 2;
    strides[order[place]] *= npy_intp{1} << (order.size() - 1 - place);
  }
  const Object zeros = new_array(PyArray_TYPE(array), shape, strides.data());
  if (!zeros) return nullptr;
  std::memset(PyArray_DATA(as_array(zeros)), 0, static_cast<size_t>(PyArray_ITEMSIZE(array)) << order.size());
  const Bypass bypass(call.hook);
  return call.pass_to(call.hook.function, nullptr, as_object(array), zeros.get());
}

/// An array that lies like the miniature, in which a stride of 2^k elements means that k long axes lie
/// inside.
Object enlarged(PyArrayObject* miniature, const std::vector<npy_intp>& shape) {
  const npy_intp* small = PyArray_STRIDES(miniature);
  std::vector<npy_intp> strides(shape.size(), PyArray_ITEMSIZE(miniature));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (size_t other = 0; other < shape.size(); ++other)
      strides[axis] *= small[other] < small[axis] ? shape[other] : 1;
  }
  return new_array(PyArray_TYPE(miniature), shape, strides.data());
}

Object run_reduction(const Call& call, PyUFuncObject* ufunc, PyArrayObject* array, uint64_t reduced,
                     Start start, const Split& split) {
  const std::optional<std::vector<int>> order = long_axes_in_order(array);
  const Object answer = order ? answer_in_miniature(call, array, *order) : nullptr;
  const Object miniature(answer ? PyArray_FROM_O(answer.get()) : nullptr);
  if (!order || !miniature || plain_array(miniature.get()) == nullptr) return nullptr;
  const int type = PyArray_TYPE(as_array(miniature));
  const Loop* loop = loop_of(ufunc, {type, type, type, no_type});
  if (loop == nullptr || !are_equivalent(loop->types[0], type) || !are_equivalent(loop->types[2], type) ||
      (type != NPY_BOOL && PyArray_CanCastSafely(PyArray_TYPE(array), type) == 0))
    return nullptr;

  const bool keeps_axes = PyArray_NDIM(as_array(miniature)) == PyArray_NDIM(array);
  const auto is_reduced = [&](int axis) { return ((reduced >> axis) & 1) != 0; };
  std::vector<npy_intp> shape;
  std::array<int, Grid::most_axes> place_of{};
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    place_of[axis] = static_cast<int>(shape.size());
    if (keeps_axes || !is_reduced(axis)) shape.push_back(is_reduced(axis) ? 1 : PyArray_DIM(array, axis));
  }
  Object result = enlarged(as_array(miniature), shape);
  if (!result) return nullptr;
  Grid grid;
  grid.data = {PyArray_BYTES(as_array(result)), PyArray_BYTES(array), PyArray_BYTES(as_array(result))};
  for (const int axis : *order) {
    const npy_intp step = is_reduced(axis) ? 0 : PyArray_STRIDE(as_array(result), place_of[axis]);
    grid.add({PyArray_DIM(array, axis), {step, PyArray_STRIDE(array, axis), step}});
  }
  Reduction reduction(*loop, start, grid);
  const std::optional<int> flags = reduction.take_terms_of(PyArray_TYPE(array))
                                       ? reduction.run(split, size_of(as_array(result)))
                                       : std::nullopt;
  if (!flags) return nullptr;
  if (!report_flags("reduce", loop->raises_flags ? *flags : 0)) return commit_to_this_call(), nullptr;
  return PyArray_Check(answer.get()) ? std::move(result) : Object(PyArray_Return(as_array(result.release())));
}

bool is_no_value(PyObject* initial) {
  return initial == nullptr || equals(Object(PyType_GetName(Py_TYPE(initial))).get(), "_NoValueType");
}

}  // namespace

PyObject* serve_reduce(const Call& call, npy_intp size) {
  const auto arguments = call.bind({"", "array", "axis", "dtype", "out", "keepdims", "initial", "where"});
  if (!arguments) return call.original();
  const auto [object, given, axis, dtype, out, keepdims, initial, where] = *arguments;
  auto* ufunc = reinterpret_cast<PyUFuncObject*>(object);
  PyArrayObject* array = plain_array(given);
  const auto* known =
      std::ranges::find(known_reductions, ufunc->name, &std::pair<std::string_view, Start>::first);
  if (array == nullptr || PyArray_NDIM(array) > Grid::most_axes || known == std::end(known_reductions) ||
      !is_hooked(object) || !is_absent(out) || !is_no_value(initial) ||
      (where != nullptr && where != Py_True) || (!is_absent(dtype) && !plain_type_in(dtype)))
    return call.original();
  // The miniature would warn as well.
  if (PyArray_ISCOMPLEX(array) && !is_absent(dtype) && !PyTypeNum_ISCOMPLEX(plain_type_in(dtype).value_or(0)))
    return call.original();
  const std::optional<uint64_t> reduced = reduced_axes_in(axis, PyArray_NDIM(array));
  // NumPy stops at the first bool that settles `any` or `all`, and is very quick with the rest.
  const bool may_stop_early = PyArray_TYPE(array) == NPY_BOOL && known->first.starts_with("logical") &&
                              reduced == reduced_axes_in(Py_None, PyArray_NDIM(array));
  if (!reduced || may_stop_early) return call.original();
  Work work{known->first == "add" ? "sum" : ufunc->name,
            PyArray_TYPE(array),
            static_cast<double>(size),
            0.4e-9,
            2 * grain_of_a_loop,
            *reduced};
  work.tell_apart_by(known);
  work.tell_apart_by_layout(array);
  return race(
      work,
      [&](const Split& split) { return run_reduction(call, ufunc, array, *reduced, known->second, split); },
      call.original);
}

}  // namespace shunt::numpy
