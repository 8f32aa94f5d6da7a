#include "frontends/numpy/statements/host/host_run.hpp"

#include <complex>
#include <cstring>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/host/tiles.hpp"

namespace shunt::numpy {
namespace {

using Kind = Statement::Kind;

// After a product, OpenBLAS's threads keep their cores for at least so long, and would take half of them from
// shunt's.
constexpr Seconds shortest_threaded_product = 100e-6;
constexpr Seconds time_of_blas_spinning = 50e-3;
Seconds end_of_blas_spinning = 0;

char* address_of(const Operand& view) { return view.memory->data + view.offset; }

Object array_for(const Operand& view) {
  char* data = view.memory != nullptr ? address_of(view) : const_cast<char*>(view.number.data());
  // An axis of length 1 gets the stride that it has in C order, which BLAS looks at.
  Extents strides = view.strides;
  for (int axis = strides.rank - 1; axis >= 0; --axis) {
    if (view.shape[axis] == 1) {
      strides[axis] =
          axis + 1 < strides.rank ? strides[axis + 1] * view.shape[axis + 1] : bytes_of(view.type);
    }
  }
  return Object(PyArray_New(&PyArray_Type, view.shape.rank, view.shape.along.data(), view.type,
                            strides.along.data(), data, 0, NPY_ARRAY_WRITEABLE, nullptr));
}

Object tuple_of_axes(unsigned axes) {
  const Object list(PyList_New(0));
  for (int axis = 0; list && axis < Extents::most_axes; ++axis) {
    if ((axes >> axis & 1) != 0) PyList_Append(list.get(), Object(PyLong_FromLong(axis)).get());
  }
  return Object(list ? PyList_AsTuple(list.get()) : nullptr);
}

/// The calls go through shunt's hooks, as the program's would have.
void call_numpy(const Statement& statement) {
  auto* function = static_cast<PyObject*>(statement.function);
  const Object output = array_for(statement.output);
  const Object first = array_for(statement.operands[0]);
  const Object second =
      statement.input_count > 1 ? array_for(statement.operands[1]) : Object(PyLong_FromLong(1));
  const Object axes = tuple_of_axes(statement.axes);
  if (!output || !first || !second || !axes) return;
  Object result;
  if (statement.kind == Kind::reduce) {
    result.reset(PyObject_CallMethod(function, "reduce", "OO", first.get(), axes.get()));
  } else if (statement.kind == Kind::transform) {
    const Object keywords(Py_BuildValue("{s[O()O]sO}", "axes", axes.get(), axes.get(), "out", output.get()));
    const Object values(PyTuple_Pack(2, first.get(), second.get()));
    result.reset(keywords && values ? PyObject_Call(function, values.get(), keywords.get()) : nullptr);
  } else {
    PyObject* given = statement.output.shape.rank > 0 ? output.get() : nullptr;
    result.reset(PyObject_CallFunctionObjArgs(function, first.get(), second.get(), given, nullptr));
  }
  if (result && result != output) PyArray_CopyObject(as_array(output), result.get());
}

void share_out_rows(const Statement& statement, FunctionRef<void(npy_intp begin, npy_intp end)> task) {
  const npy_intp rows = statement.output.shape[0];
  Work work{statement.name, statement.output.type, static_cast<double>(rows),
            statement.estimate / static_cast<double>(rows)};
  work.tell_apart_by(statement.site.code);
  work.tell_apart_by(static_cast<uint64_t>(statement.users_site.offset));
  work.has_an_original = false;
  const Trial trial(work);
  trial.split() != nullptr ? static_cast<void>(trial.split()->run_over(rows, 16, task)) : task(0, rows);
}

template <class Index>
void take_rows(const Statement& statement) {
  const Operand& table = statement.operands[0];
  const auto* indices = reinterpret_cast<const Index*>(address_of(statement.operands[1]));
  const npy_intp row_bytes =
      statement.output.shape.product() / statement.output.shape[0] * bytes_of(table.type);
  share_out_rows(statement, [&](npy_intp begin, npy_intp end) {
    const auto take = [begin, end, indices, length = table.shape[0], step = table.strides[0],
                       from = address_of(table), to = address_of(statement.output)](npy_intp bytes) {
      for (npy_intp row = begin; row < end; ++row) {
        const npy_intp index = indices[row] < 0 ? indices[row] + length : indices[row];
        std::memcpy(to + (row * bytes), from + (index * step), static_cast<size_t>(bytes));
      }
    };
    // With a constant, the copy is one instruction.
    row_bytes == 8 ? take(8) : row_bytes == 4 ? take(4) : take(row_bytes);
  });
}

template <class Real>
Real product_of(Real a, Real b) {
  return a * b;
}

// The standard's product would recover infinities that SciPy's leaves as NaN.
template <class Real>
std::complex<Real> product_of(std::complex<Real> a, std::complex<Real> b) {
  return {(a.real() * b.real()) - (a.imag() * b.imag()), (a.real() * b.imag()) + (a.imag() * b.real())};
}

// SciPy's own function is shared out by Python code, which must not run here. This adds in the same order.
template <class Number, class Index>
void add_csr_rows(const Statement& statement) {
  const auto* starts = reinterpret_cast<const Index*>(address_of(statement.operands[0]));
  const auto* columns = reinterpret_cast<const Index*>(address_of(statement.operands[1]));
  const auto* values = reinterpret_cast<const Number*>(address_of(statement.operands[2]));
  const auto* x = reinterpret_cast<const Number*>(address_of(statement.operands[3]));
  auto* y = reinterpret_cast<Number*>(address_of(statement.output));
  share_out_rows(statement, [=](npy_intp begin, npy_intp end) {
    for (npy_intp row = begin; row < end; ++row) {
      Number sum = y[row];
      for (Index entry = starts[row]; entry < starts[row + 1]; ++entry)
        sum += product_of(values[entry], x[columns[entry]]);
      y[row] = sum;
    }
  });
}

template <class Index>
void add_csr_product(const Statement& statement) {
  const DType dtype = statement.output.dtype;
  if (dtype == float32) return add_csr_rows<float, Index>(statement);
  if (dtype == float64) return add_csr_rows<double, Index>(statement);
  if (dtype == complex64) return add_csr_rows<std::complex<float>, Index>(statement);
  add_csr_rows<std::complex<double>, Index>(statement);
}

void run_alone(Statement& statement, std::optional<CapturedFlags>& captured) {
  const bool has_short_indices = statement.operands[1].dtype == int32;
  if (statement.kind == Kind::take)
    return (has_short_indices ? take_rows<int32_t> : take_rows<int64_t>)(statement);
  if (statement.kind == Kind::csr_product)
    return (has_short_indices ? add_csr_product<int32_t> : add_csr_product<int64_t>)(statement);
  if (!captured) captured.emplace();
  call_numpy(statement);
  statement.raised_flags = CapturedFlags::take();
}

/// Its zeros may be all that the program ever wants of most of its pages.
bool is_only_zeroed(const Tape& tape, const Schedule& schedule, const Schedule::Group& group) {
  constexpr size_t fewest_bytes = size_t{1} << 20;
  const Statement& first = tape.statements[group.front()];
  const Allocation& memory = *first.output.memory;
  return group.size() == 1 && first.kind == Kind::zeros && memory.bytes >= fewest_bytes &&
         !schedule.uses[memory.index].stays_in_tiles;
}

// By itself, it would have its result written and read once more, by all threads together. And it would have
// to start them, or else do without.
Seconds time_saved_by_fusing(const Statement& statement, int threads) {
  constexpr size_t bytes_in_a_cores_cache = size_t{256} << 10;
  const Seconds time_to_store_a_byte =
      statement.output.memory->bytes < bytes_in_a_cores_cache ? 0.01e-9 : 0.03e-9;
  constexpr Seconds time_to_start_a_thread = 0.4e-6;
  return (time_to_store_a_byte * static_cast<double>(statement.output.memory->bytes) / threads) +
         std::min(statement.estimate / 2, time_to_start_a_thread * (threads - 1));
}

Seconds estimate_of(const Tape& tape, const Schedule::Group& group) {
  Seconds estimate = 0;
  for (const size_t index : group) estimate += tape.statements[index].estimate;
  return estimate;
}

// If much of the work is too short for threads, the arrays would keep moving between the cores' caches.
Seconds shortest_group_for_threads(const Tape& tape, const Schedule& schedule) {
  Seconds balance = 0;
  for (const Schedule::Group& group : schedule.groups) {
    const Seconds estimate = estimate_of(tape, group);
    balance += estimate < grain_of_a_loop ? -2 * estimate : estimate;
  }
  return balance > 0 ? grain_of_a_loop : 10 * grain_of_a_loop;
}

}  // namespace

bool give_memory_to(Allocation& allocation) {
  if (allocation.data != nullptr) return true;
  void* memory = allocate_scratch(allocation.bytes, true);
  if (memory == nullptr) return PyErr_NoMemory(), false;
  allocation.data = static_cast<char*>(memory);
  allocation.keeper = {memory, [bytes = allocation.bytes](void* block) { free_scratch(block, bytes); }};
  return true;
}

Seconds run_on_the_host(Tape& tape) {
  const Schedule schedule(tape);
  const Seconds least_for_threads = shortest_group_for_threads(tape, schedule);
  std::optional<CapturedFlags> captured;
  Seconds saved = 0;
  const int threads = loaded_services()->threads();
  Seconds began = seconds_now();
  for (size_t number = 0; number < schedule.groups.size(); ++number) {
    const Schedule::Group& group = schedule.groups[number];
    const auto for_each_allocation = [&](const auto& visit) {
      for (const size_t index : group) {
        for (const Operand& input : tape.statements[index].inputs()) {
          if (input.memory != nullptr) visit(*input.memory);
        }
        visit(*tape.statements[index].output.memory);
      }
    };
    bool has_memory = true;
    for_each_allocation([&](Allocation& each) {
      has_memory = has_memory && (schedule.uses[each.index].stays_in_tiles || give_memory_to(each));
    });
    Statement& first = tape.statements[group.front()];
    context().borrows_blas_threads = first.kind != Kind::matmul && began < end_of_blas_spinning;
    if (has_memory && is_only_zeroed(tape, schedule, group)) {
      loaded_services()->fill_with_zeros(first.output.memory->data, first.output.memory->bytes);
    } else if (has_memory) {
      first.is_elementwise() ? run_in_tiles(tape, schedule, group, least_for_threads)
                             : run_alone(first, captured);
    }
    context().borrows_blas_threads = false;
    if (PyErr_Occurred() != nullptr) break;
    for_each_allocation([&](Allocation& each) {
      if (schedule.uses[each.index].last_group != number || each.is_alive) return;
      each.value = nullptr;
      each.keeper = nullptr;
    });

    const Seconds estimate = estimate_of(tape, group);
    const Seconds ended = seconds_now();
    for (const size_t index : group) {
      Statement& statement = tape.statements[index];
      statement.seconds = (ended - began) * statement.estimate / estimate;
      // NumPy too converts a tile at a time.
      if (schedule.uses[statement.output.memory->index].stays_in_tiles && statement.kind != Kind::copy)
        saved += time_saved_by_fusing(statement, threads);
    }
    if (first.kind == Kind::matmul && ended - began > shortest_threaded_product)
      end_of_blas_spinning = ended + time_of_blas_spinning;
    began = ended;
  }
  return saved;
}

}  // namespace shunt::numpy
