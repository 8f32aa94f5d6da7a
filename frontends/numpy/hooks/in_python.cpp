// The hooks that are written in Python, and their ways to the threads and to the planner.
#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>
#include <vector>

#include "frontends/numpy/hooks/handlers.hpp"
#include "planner/policy.hpp"

namespace shunt::numpy {
namespace {

// No device repays the trip for a call that takes less.
constexpr Seconds shortest_to_offer = 1e-3;

/// What passes between a hook and the `offload` that its way calls.
struct Offer {
  Seconds host_seconds;
  int equal_calls;
  Seconds seconds_in_the_runtime = 0;
  bool was_in_vain = false;
  std::shared_ptr<void> prediction;  ///< lasts while the host does the work
};
/// It stays while the host does the work, so that the calls inside that are not offered again.
thread_local Offer* offer_here = nullptr;

/// The offers to the planner of one kind and size of call.
struct Offers {
  [[nodiscard]] bool is_due() const {
    return host_work.covers(work_between_offers.after(in_vain) * last_loss);
  }
  void note(const Offer& offer, Seconds taken, bool was_answered) {
    // Unless the result was of no use, a longer loss in the runtime is a start or a compilation, which has
    // been paid for.
    constexpr Seconds longest_usual_loss = 2e-3;
    const Seconds in_the_runtime = offer.seconds_in_the_runtime;
    last_loss = taken - (was_answered ? offer.host_seconds : 0);
    if (!offer.was_in_vain) last_loss = std::min(last_loss, taken - in_the_runtime + longest_usual_loss);
    in_vain = offer.was_in_vain ? in_vain + 1 : 0;
    host_work.reset();
    calls_passed_over = 0;
  }

  Amortiser host_work;  ///< since the last one
  Seconds last_loss = 0;
  int in_vain = 0;  ///< in a row
  int calls_passed_over = 0;
};
auto& offers_by_kind = *new std::unordered_map<uint64_t, Offers>;

/// Gives its name to the calls inside it, unless it is inside another.
class Naming {
 public:
  explicit Naming(const Hook& hook) : outer_(context().name) {
    if (outer_ == nullptr) context().name = hook.name.c_str();
  }
  Naming(const Naming&) = delete;
  Naming& operator=(const Naming&) = delete;
  ~Naming() { context().name = outer_; }

 private:
  const char* outer_;
};

Object attribute_of(const Object& object, const char* name) {
  return Object(object ? PyObject_GetAttrString(object.get(), name) : nullptr);
}

bool is_in_a_way_or_numpy(const Object& traceback) {
  const Object globals = attribute_of(attribute_of(traceback, "tb_frame"), "f_globals");
  PyObject* name = globals ? PyDict_GetItemString(globals.get(), "__name__") : nullptr;
  const char* text = name != nullptr ? PyUnicode_AsUTF8AndSize(name, nullptr) : nullptr;
  const std::string_view module = text != nullptr ? text : "";
  return module.starts_with("_shunt_numpy") || module.starts_with("numpy.");
}

/// For a Ctrl-C, or whatever else a signal handler has raised inside a way. The handler's frames stay.
void hide_own_frames() {
  std::array<PyObject*, 3> failure{};
  PyErr_Fetch(failure.data(), &failure[1], &failure[2]);
  PyErr_NormalizeException(failure.data(), &failure[1], &failure[2]);
  Object kept(failure[2]);
  while (kept && is_in_a_way_or_numpy(kept)) {
    kept = attribute_of(kept, "tb_next");
    if (kept.get() == Py_None) kept.reset();
  }
  PyException_SetTraceback(failure[1], kept ? kept.get() : Py_None);
  PyErr_Restore(failure[0], failure[1], kept.release());
}

Object ask(PyObject* way, const Call& call) {
  const Bypass bypass(call.hook);
  const bool before = std::exchange(context().fills_new_arrays, true);
  const Object error_state = saved_error_state();
  Object result = call.pass_to(way, call.hook.function);
  // A signal handler may have raised as a scope of `np.errstate` began or ended.
  if (!result) set_error_state(error_state.get());
  if (!result && PyErr_Occurred() != nullptr) hide_own_frames();
  context().fills_new_arrays = before;
  return result.get() == Py_NotImplemented ? nullptr : std::move(result);
}

Work work_of(const Call& call, npy_intp size) {
  const Hook& hook = call.hook;
  Work work{hook.name.c_str(), NPY_DOUBLE, static_cast<double>(size), hook.guess, grain_with_the_gil};
  work.tell_apart_by(&hook);
  for (PyObject* value : call.values()) {
    if (PyArrayObject* array = plain_array(value)) {
      work.tell_apart_by_layout(array);
      if (size_of(array) == size || hook.measure == Measure::terms) work.type = PyArray_TYPE(array);
    } else if (const std::optional<int> axis = axis_in(value, 4)) {
      work.tell_apart_by(static_cast<uint64_t>(*axis));
    } else if (PyLong_CheckExact(value)) {
      // Such as the number of bins, or of vectors in a sparse product.
      int overflow = 0;
      work.tell_apart_by(
          8 + std::bit_width(static_cast<uint64_t>(PyLong_AsLongLongAndOverflow(value, &overflow))));
    } else if (PyUnicode_CheckExact(value) || Py_IS_TYPE(value, &PyUFunc_Type)) {
      work.tell_apart_by(static_cast<uint64_t>(PyObject_Hash(value)));
    }
  }
  return work;
}

std::vector<int64_t> integers_in(PyObject* list) {
  std::vector<int64_t> integers(static_cast<size_t>(PyList_Size(list)));
  for (size_t index = 0; index < integers.size(); ++index)
    integers[index] = PyLong_AsLongLong(PyList_GetItem(list, static_cast<Py_ssize_t>(index)));
  return integers;
}

std::optional<StridedMemory> memory_of(PyObject* object) {
  PyArrayObject* array = plain_array(object);
  if (array == nullptr || PyArray_TYPE(array) < NPY_INT || PyArray_TYPE(array) == NPY_HALF)
    return std::nullopt;
  StridedMemory memory{PyArray_DATA(array), runtime_type_of(PyArray_TYPE(array))};
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_STRIDE(array, axis) % PyArray_ITEMSIZE(array) != 0) return std::nullopt;
    memory.shape.push_back(PyArray_DIM(array, axis));
    memory.strides.push_back(PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array));
  }
  return memory;
}

}  // namespace

PyObject* serve_by_name(const Call& call, npy_intp /*size*/) {
  const Naming naming(call.hook);
  return call.original();
}

PyObject* serve_in_python(const Call& call, npy_intp size) {
  return serve_on_a_device_or(call, size, call.original);
}

PyObject* serve_on_a_device_or(const Call& call, npy_intp size, FunctionRef<PyObject*()> unraced) {
  // While Python shuts down, no other thread gets the GIL.
  if (Py_IsInitialized() == 0) return call.original();
  const Hook& hook = call.hook;
  const Naming naming(hook);
  const Work work = work_of(call, size);
  const auto on_the_host = [&] {
    return hook.on_threads != nullptr
               ? race(
                     work, [&](const Split& /*split*/) { return ask(hook.on_threads, call); }, call.original)
               : run_unraced(work, unraced);
  };
  const Seconds guess = work.guess * work.size;
  const bool is_worth_offering = hook.on_a_device != nullptr && offer_here == nullptr &&
                                 (preload.is_forced || guess >= shortest_to_offer);
  const Services* services = is_worth_offering ? services_for(guess, seconds_now()).services : nullptr;
  if (services == nullptr || (!services->predicts() && !services->may_have_a_device())) return on_the_host();

  Offers& offers = offers_by_kind[work.key()];
  Offer offer{host_time_of(work, services->threads()), 1 + offers.calls_passed_over};
  const std::unique_ptr<Offer, void (*)(Offer*)> scope(offer_here = &offer,
                                                       [](Offer*) { offer_here = nullptr; });
  if (offers.is_due() || preload.is_forced || preload.is_reproducible || services->predicts()) {
    const Seconds asked = seconds_now();
    Object answer = ask(hook.on_a_device, call);
    offers.note(offer, seconds_now() - asked, answer != nullptr);
    if (answer) return answer.release();
    if (has_failed_for_good()) return nullptr;
  } else {
    ++offers.calls_passed_over;
  }
  const Seconds began = seconds_now();
  PyObject* result = on_the_host();
  offers.host_work.add(seconds_now() - began);
  return result;
}

PyObject* run_tasks(PyObject* /*module*/, PyObject* arguments) {
  PyObject* tasks = nullptr;
  if (PyArg_ParseTuple(arguments, "O!", &PyList_Type, &tasks) == 0) return nullptr;
  const Py_ssize_t count = PyList_Size(tasks);
  std::array<PyObject*, 3> failure{};
  {
    const WithoutTheGil released;
    context().split->run(count, [&](int64_t task) {
      const PyGILState_STATE state = PyGILState_Ensure();
      if (failure[0] == nullptr && !Object(PyObject_CallNoArgs(PyList_GetItem(tasks, task)))) {
        // The program's own exception, from a signal handler, comes before one that only says "no match".
        if (failure[0] == nullptr || has_failed_for_good()) {
          for (PyObject* part : failure) Py_XDECREF(part);
          PyErr_Fetch(failure.data(), &failure[1], &failure[2]);
        }
      }
      PyGILState_Release(state);
    });
  }
  if (failure[0] == nullptr) Py_RETURN_NONE;
  PyErr_Restore(failure[0], failure[1], failure[2]);
  return nullptr;
}

PyObject* with_own_threads(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  PyObject* values = nullptr;
  if (PyArg_ParseTuple(arguments, "OO!", &function, &PyTuple_Type, &values) == 0) return nullptr;
  PyObject* result = nullptr;
  loaded_services()->make_threads([&] { result = PyObject_Call(function, values, nullptr); });
  return result;
}

PyObject* offload(PyObject* /*module*/, PyObject* arguments) {
  if (offer_here == nullptr) Py_RETURN_FALSE;
  Offer& offer = *offer_here;
  Request request{context().name, offer.host_seconds, offer.equal_calls};
  PyObject* inputs = nullptr;
  PyObject* output = nullptr;
  PyObject* lengths = nullptr;
  PyObject* axes = nullptr;
  const char* subscripts = "";
  if (PyArg_ParseTuple(arguments, "sO!OiO!O!|s", &request.formula.operation, &PyList_Type, &inputs, &output,
                       &request.formula.mode, &PyList_Type, &lengths, &PyList_Type, &axes, &subscripts) == 0)
    return nullptr;
  request.formula.subscripts = subscripts;
  request.formula.lengths = integers_in(lengths);
  request.formula.axes = integers_in(axes);
  if (PyErr_Occurred() != nullptr) return nullptr;
  for (Py_ssize_t index = 0; index <= PyList_Size(inputs); ++index) {
    const bool is_output = index == PyList_Size(inputs);
    std::optional<StridedMemory> memory = memory_of(is_output ? output : PyList_GetItem(inputs, index));
    if (!memory) Py_RETURN_FALSE;
    (is_output ? request.output : request.inputs.emplace_back()) = std::move(*memory);
  }
  bool is_done = false;
  {
    const WithoutTheGil released;
    const Seconds began = seconds_now();
    const Offloaded outcome = loaded_services()->offload(request);
    offer.seconds_in_the_runtime += seconds_now() - began;
    is_done = outcome == Offloaded::yes;
    offer.was_in_vain = outcome == Offloaded::in_vain;
    if (!is_done && !offer.prediction && loaded_services()->predicts())
      offer.prediction = loaded_services()->predict_call(request);
  }
  if (is_done) ++context().records;
  return PyBool_FromLong(is_done ? 1 : 0);
}

}  // namespace shunt::numpy
