#include "frontends/numpy/statements/error_state.hpp"

#include <cfenv>
#include <utility>

#include "frontends/numpy/hooks/hook.hpp"
#include "frontends/numpy/statements/bytecode.hpp"
#include "frontends/numpy/statements/interpreter.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

struct Flag {
  int bit;
  const char* key;
  const char* text;
};
// In NumPy's order. It has a bit for each in a callback's status, and NumPy 1 has three for each one's mode.
constexpr Flag all_flags[]{{FE_DIVBYZERO, "divide", "divide by zero"},
                           {FE_OVERFLOW, "over", "overflow"},
                           {FE_UNDERFLOW, "under", "underflow"},
                           {FE_INVALID, "invalid", "invalid value"}};
// Another size changes the order of some sums.
constexpr long usual_buffer_size = 8192;

PyObject* numpys_core = nullptr;
PyObject* warnings_module = nullptr;
bool is_known = false;
std::optional<int> known_flags;
std::optional<bool> scipy_ignores_them;
std::array<const PyObject*, 2> lists_of_warnings{};
int noted_flags = 0;

// These use only NumPy's C code. In its Python code a signal handler could run, and nobody would hear of it.

PyObject* note_flags(PyObject* /*unused*/, PyObject* arguments) {
  const long status = PyLong_AsLong(PyTuple_GetItem(arguments, 1));
  for (size_t index = 0; index < std::size(all_flags); ++index)
    noted_flags |= (status >> index & 1) != 0 ? all_flags[index].bit : 0;
  Py_RETURN_NONE;
}

PyObject* new_capturing_state() {
  static PyMethodDef definition{"note_flags", note_flags, METH_VARARGS};
  PyObject* callback = PyCFunction_New(&definition, nullptr);
  constexpr long calls_for_all = 03333;
  if (is_numpy_1()) return Py_BuildValue("[llN]", usual_buffer_size, calls_for_all, callback);
  const Object make(PyObject_GetAttrString(numpys_core, "_make_extobj"));
  const Object keywords(
      Py_BuildValue("{sssNsl}", "all", "call", "call", callback, "bufsize", usual_buffer_size));
  return make && keywords ? PyObject_Call(make.get(), Object(PyTuple_New(0)).get(), keywords.get()) : nullptr;
}

std::optional<int> flags_by_errstate() {
  const Object state = is_numpy_1() ? saved_error_state()
                                    : Object(PyObject_CallMethod(numpys_core, "_get_extobj_dict", nullptr));
  if (!state) return std::nullopt;
  PyObject* size =
      is_numpy_1() ? PyList_GetItem(state.get(), 0) : PyDict_GetItemString(state.get(), "bufsize");
  if (size == nullptr || PyLong_AsLong(size) != usual_buffer_size) return std::nullopt;
  int warned = 0;
  for (int index = 0; index < std::ssize(all_flags); ++index) {
    const Flag& flag = all_flags[index];
    constexpr const char* modes[]{"ignore", "warn", "other"};
    const std::string mode =
        is_numpy_1() ? modes[std::min(2L, PyLong_AsLong(PyList_GetItem(state.get(), 1)) >> (3 * index) & 7)]
                     : text_of(PyDict_GetItemString(state.get(), flag.key));
    if (mode != "ignore" && mode != "warn") return std::nullopt;
    warned |= mode == "warn" ? flag.bit : 0;
  }
  return warned;
}

// A library's way to show them, such as logging's, neither raises nor looks at the program's variables.
bool does_the_user_show_warnings() {
  const Object function(PyObject_GetAttrString(warnings_module, "showwarning"));
  const bool has_code = function && has_word("function method", full_name_of(Py_TYPE(function.get())));
  const Object code(has_code ? PyObject_GetAttrString(function.get(), "__code__") : nullptr);
  return !code || code_of(code.get()).origin == Origin::user;
}

void find_lists_of_warnings() {
  const Object show(PyObject_GetAttrString(warnings_module, "_showwarnmsg_impl"));
  lists_of_warnings = {borrowed(PyObject_GetAttrString(warnings_module, "filters")),
                       show && PyCFunction_Check(show.get()) ? PyCFunction_GetSelf(show.get()) : nullptr};
  PyErr_Clear();
}

bool may_a_warning_raise() {
  const Object filters(PyObject_GetAttrString(warnings_module, "filters"));
  if (!filters || !PyList_CheckExact(filters.get())) return true;
  for (Py_ssize_t index = 0; index < PyList_Size(filters.get()); ++index) {
    PyObject* action = nullptr;
    PyObject* message = nullptr;
    PyObject* category = nullptr;
    PyObject* module = nullptr;
    long line = 0;
    if (PyArg_ParseTuple(PyList_GetItem(filters.get(), index), "OOO!Ol", &action, &message, &PyType_Type,
                         &category, &module, &line) == 0)
      return true;
    if (PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(PyExc_RuntimeWarning),
                         reinterpret_cast<PyTypeObject*>(category)) == 0)
      continue;
    if (equals(action, "error")) return true;
    if (message == Py_None && module == Py_None && line == 0) return false;
  }
  return false;
}

}  // namespace

void find_error_state(PyObject* core, PyObject* warnings) {
  numpys_core = Py_NewRef(core);
  warnings_module = Py_NewRef(warnings);
}

std::optional<int> warned_flags() {
  if (std::exchange(is_known, true)) return known_flags;
  known_flags = flags_by_errstate();
  if (known_flags.value_or(0) != 0 && (may_a_warning_raise() || does_the_user_show_warnings()))
    known_flags.reset();
  PyErr_Clear();
  find_lists_of_warnings();
  return known_flags;
}

bool is_a_list_of_warnings(const PyObject* object) {
  return object != nullptr && (object == lists_of_warnings[0] || object == lists_of_warnings[1]);
}

bool scipy_ignores_errors() {
  if (scipy_ignores_them) return *scipy_ignores_them;
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), "scipy.special._ufuncs");
  const Object modes(module != nullptr ? PyObject_CallMethod(module, "geterr", nullptr) : nullptr);
  bool ignores_all = modes != nullptr;
  PyObject* kind = nullptr;
  PyObject* mode = nullptr;
  for (Py_ssize_t place = 0; modes && PyDict_Next(modes.get(), &place, &kind, &mode) != 0;)
    ignores_all = ignores_all && (equals(mode, "ignore") || equals(kind, "memory"));
  PyErr_Clear();
  return *(scipy_ignores_them = ignores_all);
}

void forget_error_state() {
  is_known = false;
  scipy_ignores_them.reset();
}

CapturedFlags::CapturedFlags() : programs_state_(saved_error_state()) {
  static PyObject* const capturing = new_capturing_state();
  set_error_state(capturing);
}

CapturedFlags::~CapturedFlags() { set_error_state(programs_state_.get()); }

int CapturedFlags::take() { return std::exchange(noted_flags, 0); }

FlagWarning::FlagWarning(const Statement& statement)
    : flags_(statement.raised_flags & statement.warned_flags),
      function_(statement.name),
      globals_(shared(static_cast<PyObject*>(statement.globals))),
      file_(statement.site.code->file),
      line_(line_of(statement.site.code->object.get(), statement.site.offset)) {}

bool FlagWarning::show() const {
  return std::ranges::all_of(all_flags, [&](const Flag& flag) {
    if ((flags_ & flag.bit) == 0) return true;
    // It remembers which warnings the module has shown.
    const Object registry(PyObject_CallMethod(globals_.get(), "setdefault", "s{}", "__warningregistry__"));
    const std::string module = text_of(PyDict_GetItemString(globals_.get(), "__name__"));
    const std::string text = std::string(flag.text) + " encountered in " + function_;
    return registry && PyErr_WarnExplicit(PyExc_RuntimeWarning, text.c_str(), file_.c_str(), line_,
                                          module.empty() ? "<string>" : module.c_str(), registry.get()) == 0;
  });
}

}  // namespace shunt::numpy
