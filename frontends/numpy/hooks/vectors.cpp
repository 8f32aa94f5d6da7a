// The passes over one long vector that sorting, histograms and running sums need.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "frontends/numpy/hooks/handlers.hpp"

namespace shunt::numpy {
namespace {

/// Empty unless it is a dense array of that type.
template <class T>
std::span<T> elements_of(PyObject* object) {
  PyArrayObject* array = plain_array(object);
  const char kind = std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
  if (array == nullptr || !PyArray_IS_C_CONTIGUOUS(array) || PyArray_DESCR(array)->kind != kind ||
      PyArray_ITEMSIZE(array) != sizeof(T))
    return {};
  return {static_cast<T*>(PyArray_DATA(array)), static_cast<size_t>(size_of(array))};
}

/// Gives None if the array is of none of the types.
template <class... Types>
PyObject* with_elements_of(PyObject* array, const auto& visit) {
  PyObject* result = nullptr;
  const bool is_known =
      ((!elements_of<Types>(array).empty() && (result = visit(elements_of<Types>(array)), true)) || ...);
  return is_known ? result : Py_NewRef(Py_None);
}

template <class T>
PyObject* distribute_by(std::span<const T> values, std::span<const T> splitters, std::span<T> sorted,
                        std::span<npy_intp> origins, std::span<uint8_t> buckets) {
  const size_t count = splitters.size() + 1;
  if (sorted.size() != values.size() || buckets.size() != values.size() || !std::has_single_bit(count) ||
      count > 256)
    Py_RETURN_NONE;
  const Split& split = *context().split;
  const auto tasks = static_cast<size_t>(split.tasks);
  std::vector<std::array<size_t, 256>> places(tasks);
  std::atomic<bool> has_negative_zero = false;
  const auto begin_of = [&](int64_t task) { return values.size() * static_cast<size_t>(task) / tasks; };
  std::vector<size_t> ends(count);
  {
    const WithoutTheGil released;
    split.run(split.tasks, [&](int64_t task) {
      // Several searches at once hide each other's waits. NaN is less than nothing, and so goes last.
      constexpr size_t together = 8;
      std::array<size_t, 256> counts{};
      bool has_one = false;
      for (size_t at = begin_of(task), end = begin_of(task + 1); at < end; at += together) {
        const size_t here = std::min(together, end - at);
        std::array<T, together> some{};
        std::array<size_t, together> found{};
        for (size_t k = 0; k < together; ++k) some[k] = values[at + std::min(k, here - 1)];
        for (size_t step = count / 2; step > 0; step /= 2) {
          for (size_t k = 0; k < together; ++k)
            found[k] += step & -static_cast<size_t>(!(some[k] < splitters[found[k] + step - 1]));
        }
        for (size_t k = 0; k < here; ++k) {
          buckets[at + k] = static_cast<uint8_t>(found[k]);
          ++counts[found[k]];
          if constexpr (std::is_floating_point_v<T>) has_one |= some[k] == 0 && std::signbit(some[k]);
        }
      }
      places[task] = counts;
      if (has_one) has_negative_zero = true;
    });
    size_t next = 0;
    for (size_t bucket = 0; bucket < count; ends[bucket++] = next) {
      for (std::array<size_t, 256>& of_a_task : places) next += std::exchange(of_a_task[bucket], next);
    }
    split.run(split.tasks, [&](int64_t task) {
      std::array<size_t, 256> own = places[task];
      for (size_t at = begin_of(task), end = begin_of(task + 1); at < end; ++at) {
        const size_t place = own[buckets[at]]++;
        sorted[place] = values[at];
        if (!origins.empty()) origins[place] = static_cast<npy_intp>(at);
      }
    });
  }
  const Object list(PyList_New(std::ssize(ends)));
  for (Py_ssize_t bucket = 0; list && bucket < std::ssize(ends); ++bucket)
    PyList_SetItem(list.get(), bucket, PyLong_FromSize_t(ends[bucket]));
  return list ? Py_BuildValue("ON", list.get(), PyBool_FromLong(has_negative_zero ? 1 : 0)) : nullptr;
}

/// -1 if it is in none. The last bin has both its edges.
npy_intp bin_of(double value, std::span<const double> edges, double bins_for_each_unit) {
  if (std::isnan(value) || value < edges.front() || value > edges.back()) return -1;
  const npy_intp last = std::ssize(edges) - 2;
  const npy_intp guess = std::min(last, static_cast<npy_intp>((value - edges.front()) * bins_for_each_unit));
  if (value >= edges[guess] && (value < edges[guess + 1] || guess == last)) return guess;
  return std::min(last, std::ranges::upper_bound(edges, value) - edges.begin() - 1);
}

template <class T>
PyObject* add_to_bins(std::span<const T> values, std::span<const double> weights,
                      std::span<const double> edges, PyArrayObject* tables, size_t block) {
  const npy_intp bins = PyArray_DIM(tables, 1);
  const double scale = edges.empty() ? 0 : static_cast<double>(bins) / (edges.back() - edges.front());
  std::atomic<bool> is_in_bounds = true;
  int flags = 0;
  {
    const WithoutTheGil released;
    flags = context().split->run(PyArray_DIM(tables, 0), [&](int64_t task) {
      auto* table = static_cast<double*>(PyArray_GETPTR2(tables, task, 0));
      std::fill_n(table, bins, 0);
      for (size_t at = static_cast<size_t>(task) * block, end = std::min(values.size(), at + block); at < end;
           ++at) {
        const npy_intp bin = edges.empty() ? static_cast<npy_intp>(values[at])
                                           : bin_of(static_cast<double>(values[at]), edges, scale);
        if (bin >= 0 && bin < bins) {
          table[bin] += weights.empty() ? 1 : weights[at];
        } else if (edges.empty()) {
          is_in_bounds = false;
        }
      }
    });
  }
  return PyBool_FromLong(is_in_bounds && (flags & FE_OVERFLOW) == 0 ? 1 : 0);
}

// Only the totals before each part are found one after the other, which needs no writes. So every sum is
// NumPy's.
template <class T>
PyObject* add_up(std::span<const T> values, std::span<T> sums) {
  if (sums.size() != values.size()) Py_RETURN_NONE;
  const Split& split = *context().split;
  const size_t tasks = std::min(values.size(), static_cast<size_t>(split.tasks));
  const auto begin_of = [&](size_t task) { return values.size() * task / tasks; };
  const auto add = [](T total, T term) {
    if constexpr (std::is_integral_v<T>)
      return static_cast<T>(static_cast<uint64_t>(total) + static_cast<uint64_t>(term));
    return static_cast<T>(total + term);
  };
  // Adding -0 changes nothing.
  std::vector<T> before(tasks, static_cast<T>(-0.0));
  int flags = 0;
  {
    const WithoutTheGil released;
    for (size_t task = 1; task < tasks; ++task) {
      T total = before[task - 1];
      for (const T term : values.subspan(begin_of(task - 1), begin_of(task) - begin_of(task - 1)))
        total = add(total, term);
      before[task] = total;
    }
    flags = split.run(static_cast<int64_t>(tasks), [&](int64_t index) {
      const auto task = static_cast<size_t>(index);
      T total = before[task];
      for (size_t at = begin_of(task), end = begin_of(task + 1); at < end; ++at)
        sums[at] = total = add(total, values[at]);
    });
  }
  return PyBool_FromLong(flags == 0 ? 1 : 0);
}

}  // namespace

PyObject* distribute(PyObject* /*module*/, PyObject* arguments) {
  std::array<PyObject*, 5> given{};
  if (PyArg_ParseTuple(arguments, "OOOOO", given.data(), &given[1], &given[2], &given[3], &given[4]) == 0)
    return nullptr;
  return with_elements_of<double, float, int64_t, int32_t, uint64_t, uint32_t>(
      given[0], [&]<class T>(std::span<T> values) {
        return distribute_by<T>(values, elements_of<T>(given[1]), elements_of<T>(given[2]),
                                elements_of<npy_intp>(given[3]), elements_of<uint8_t>(given[4]));
      });
}

PyObject* count_in_bins(PyObject* /*module*/, PyObject* arguments) {
  std::array<PyObject*, 4> given{};
  Py_ssize_t block = 0;
  if (PyArg_ParseTuple(arguments, "OOOO!n", given.data(), &given[1], &given[2], &PyArray_Type, &given[3],
                       &block) == 0)
    return nullptr;
  return with_elements_of<double, float, int64_t, int32_t, uint8_t, uint16_t, int16_t>(
      given[0], [&]<class T>(std::span<T> values) {
        const std::span<double> weights = elements_of<double>(given[1]);
        if (given[1] != Py_None && weights.size() != values.size()) Py_RETURN_NONE;
        return add_to_bins<T>(values, weights, elements_of<double>(given[2]), as_array(given[3]),
                              static_cast<size_t>(block));
      });
}

PyObject* running_sum(PyObject* /*module*/, PyObject* arguments) {
  PyObject* values = nullptr;
  PyObject* sums = nullptr;
  if (PyArg_ParseTuple(arguments, "OO", &values, &sums) == 0) return nullptr;
  return with_elements_of<double, float, int64_t, uint64_t>(
      values, [&]<class T>(std::span<T> terms) { return add_up<T>(terms, elements_of<T>(sums)); });
}

}  // namespace shunt::numpy
