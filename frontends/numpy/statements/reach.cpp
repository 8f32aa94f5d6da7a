#include "frontends/numpy/statements/reach.hpp"

#include <unordered_map>
#include <utility>

#include "frontends/numpy/hooks/hook.hpp"
#include "frontends/numpy/statements/bytecode.hpp"
#include "frontends/numpy/statements/interpreter.hpp"
#include "frontends/numpy/statements/lines.hpp"
#include "frontends/numpy/statements/pending.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

struct TypeRow {
  Category category;
  std::string_view names;
};

constexpr TypeRow type_rows[]{
    {Category::inert,
     "object NoneType NotImplementedType ellipsis bool int float complex str bytes bytearray range "
     "range_iterator "
     "str_iterator str_ascii_iterator type module code frame traceback "
     "_thread.lock _thread.RLock _thread._local _multiprocessing.SemLock _random.Random re.Pattern re.Match "
     "_io.TextIOWrapper _io.StringIO _contextvars.ContextVar _contextvars.Token datetime.* time.struct_time "
     "sys.* types.UnionType types.GenericAlias "
     "numpy.ufunc numpy.dtype numpy.dtypes.* numpy._DTypeMeta numpy._core.multiarray.flagsobj "
     "numpy.core.multiarray.flagsobj "
     "numpy._core._multiarray_umath._array_converter numpy.random._generator.Generator "
     "numpy.random.mtrand.RandomState"},
    {Category::container,
     "list tuple dict set frozenset slice mappingproxy list_iterator list_reverseiterator tuple_iterator "
     "set_iterator dict_* odict_* collections.OrderedDict collections.defaultdict collections.deque "
     "_collections._deque_iterator collections._deque_iterator itertools.product itertools.repeat "
     "itertools.count "
     "itertools.combinations itertools.permutations super types.SimpleNamespace"},
    {Category::wrapper, "enumerate iterator itertools.islice itertools.pairwise map reversed zip"},
    {Category::function, "function method"},
    {Category::generator, "generator"},
};

// What a class may hold that runs none but Python code when an attribute is looked up.
constexpr std::string_view harmless_descriptors =
    "function method_descriptor wrapper_descriptor member_descriptor getset_descriptor staticmethod "
    "classmethod "
    "_collections._tuplegetter collections._tuplegetter functools._lru_cache_wrapper";

/// It holds no reference, since a class may keep arrays alive.
struct KnownType {
  unsigned version;
  Category category;
};
auto& known_types = *new std::unordered_map<PyTypeObject*, KnownType>;

int recent_visits = 0;

bool is_a_harmless_member(const std::string& name, PyObject* value) {
  if (name == "__array_interface__" || name == "__array_struct__") return false;
  PyTypeObject* type = Py_TYPE(value);
  if (type == &PyProperty_Type) {
    return std::ranges::all_of(std::array{"fget", "fset"}, [&](const char* part) {
      const Object function(PyObject_GetAttrString(value, part));
      return is_absent(function.get()) || is_a_python_function(function.get());
    });
  }
  // The interpreter calls these, and so what they wrap.
  if (name.starts_with("__") &&
      has_word("staticmethod classmethod functools._lru_cache_wrapper", full_name_of(type))) {
    const Object wrapped(PyObject_GetAttrString(value, "__wrapped__"));
    return wrapped && (is_a_python_function(wrapped.get()) ||
                       wrapped.get() == reinterpret_cast<PyObject*>(&Py_GenericAliasType));
  }
  if (has_word(harmless_descriptors, full_name_of(type)) || PyType_Check(value)) return true;
  const bool runs_unasked = PyType_GetSlot(type, Py_tp_descr_get) != nullptr ||
                            (name.starts_with("__") && PyCallable_Check(value) != 0);
  return !runs_unasked || category_of_instances(type) == Category::instance;
}

bool has_harmless_members(PyTypeObject* type) {
  const Object members(PyObject_GenericGetDict(reinterpret_cast<PyObject*>(type), nullptr));
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0; members && PyDict_Next(members.get(), &place, &name, &value) != 0;) {
    recent_visits += 10;
    if (!is_a_harmless_member(text_of(name), value)) return false;
  }
  return members != nullptr;
}

Category category_of_a_c_type(PyTypeObject* type) {
  if (type == &PyArray_Type) return Category::array;
  if (type == &PyArrayIter_Type) return Category::flat;
  const auto derives_from = [&](void* base) {
    return PyType_IsSubtype(type, static_cast<PyTypeObject*>(base)) != 0;
  };
  if (derives_from(&PyGenericArrType_Type))
    return derives_from(&PyVoidArrType_Type) ? Category::unknown : Category::inert;
  if (derives_from(PyExc_BaseException)) return Category::container;
  const auto* row = std::ranges::find_if(
      type_rows, [&](const TypeRow& each) { return has_word(each.names, full_name_of(type)); });
  return row != std::end(type_rows) ? row->category : Category::unknown;
}

Category category_of_a_class(PyTypeObject* type) {
  const Object order(PyObject_GenericGetAttr(reinterpret_cast<PyObject*>(type),
                                             Object(PyUnicode_FromString("__mro__")).get()));
  if (!order || !PyTuple_Check(order.get())) return Category::unknown;
  Category found = Category::instance;
  for (Py_ssize_t index = 0; index < PyTuple_Size(order.get()); ++index) {
    auto* base = reinterpret_cast<PyTypeObject*>(PyTuple_GetItem(order.get(), index));
    const Category own = !is_written_in_python(base)  ? category_of_a_c_type(base)
                         : has_harmless_members(base) ? Category::inert
                                                      : Category::unknown;
    if (own == Category::container) found = own;
    if (own != Category::container && own != Category::inert) return Category::unknown;
  }
  return found;
}

template <class Visit>
void for_each_referent(PyObject* object, const Visit& visit) {
  const auto traverse = reinterpret_cast<traverseproc>(PyType_GetSlot(Py_TYPE(object), Py_tp_traverse));
  const auto call = [](PyObject* referent, void* given) {
    return (*static_cast<const Visit*>(given))(referent) ? 0 : 1;
  };
  if (traverse != nullptr) traverse(object, call, const_cast<Visit*>(&visit));
}

// Such an object can hand NumPy a bare address.
bool has_an_array_interface(PyObject* instance) {
  const Object attributes(PyObject_GenericGetDict(instance, nullptr));
  PyErr_Clear();
  return attributes && (PyDict_GetItemString(attributes.get(), "__array_interface__") != nullptr ||
                        PyDict_GetItemString(attributes.get(), "__array_struct__") != nullptr);
}

}  // namespace

bool is_written_in_python(PyTypeObject* type) {
  static void* const of_a_class = [] {
    const Object made(PyObject_CallFunction(reinterpret_cast<PyObject*>(&PyType_Type), "s(){}", "probe"));
    return made ? PyType_GetSlot(reinterpret_cast<PyTypeObject*>(made.get()), Py_tp_traverse) : nullptr;
  }();
  return PyType_GetSlot(type, Py_tp_traverse) == of_a_class;
}

PyTypeObject* c_base_of(PyTypeObject* type) {
  while (is_written_in_python(type)) type = static_cast<PyTypeObject*>(PyType_GetSlot(type, Py_tp_base));
  return type;
}

bool is_a_python_function(PyObject* object) { return full_name_of(Py_TYPE(object)) == "function"; }

Category category_of_instances(PyTypeObject* type) {
  const unsigned version = version_of(type);
  if (version == 0) return Category::unknown;
  if (const auto found = known_types.find(type);
      found != known_types.end() && found->second.version == version)
    return found->second.category;
  constexpr size_t most_types = 4096;
  if (known_types.size() > most_types) known_types.clear();
  // A class may hold an instance of itself.
  known_types[type] = {version, Category::unknown};
  const Category category =
      is_written_in_python(type) ? category_of_a_class(type) : category_of_a_c_type(type);
  PyErr_Clear();
  known_types[type] = {version, category};
  return category;
}

Category category_of(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == &PyArray_Type) return Category::array;
  if (type == &PyFloat_Type || type == &PyLong_Type || type == &PyBool_Type || PyType_Check(object))
    return Category::inert;
  return type == &PyTuple_Type || type == &PyList_Type ? Category::container : category_of_instances(type);
}

void Reach::visit(PyObject* object, bool writes, int depth) {
  // Beyond these, a barrier is cheaper.
  constexpr int most_visits = 4096;
  constexpr int most_depth = 12;
  if (object == nullptr || has_met_the_unknown_) return;
  ++recent_visits;
  if (++visits_ > most_visits || depth > most_depth) return static_cast<void>(has_met_the_unknown_ = true);
  const Category category = category_of(object);
  // Python code may hand it an array to write to.
  has_met_an_array_ = has_met_an_array_ || (writes && category != Category::inert);
  switch (category) {
    case Category::inert:
    case Category::generator: break;
    case Category::function:
      // A bound method's function may be in C. After a barrier, a library's callback can put its statements
      // off.
      has_met_the_unknown_ = code_ == Code::any || !is_a_python_function(object);
      break;

    case Category::array:
      has_met_an_array_ = true;
      has_met_the_unknown_ = PyDataType_REFCHK(PyArray_DESCR(as_array(object))) != 0;
      (writes ? before_writing : before_reading)(as_array(object));
      break;
    case Category::flat:
      return visit(as_object(reinterpret_cast<PyArrayIterObject*>(object)->ao), true, depth);
    case Category::instance:
      if (code_ == Code::builtin) break;
      if (has_an_array_interface(object)) return static_cast<void>(has_met_the_unknown_ = true);
      [[fallthrough]];
    case Category::container:
    case Category::wrapper: {
      if (!tracks_any()) return static_cast<void>(has_met_an_array_ = true);
      // An `__array_interface__` has a bare address.
      if (PyDict_Check(object) && PyDict_GetItemString(object, "typestr") != nullptr)
        return static_cast<void>(has_met_the_unknown_ = true);
      // Running a tape lets other threads in, which may change the container.
      std::vector<Object> referents;
      for_each_referent(object, [&](PyObject* referent) {
        referents.push_back(shared(referent));
        return referents.size() <= most_visits;
      });
      for (const Object& referent : referents) visit(referent.get(), writes, depth + 1);
      // The rest have not been looked at, and even code that only makes views would copy them.
      if (has_met_the_unknown_) barrier();
      break;
    }
    case Category::unknown: has_met_the_unknown_ = true;
  }
}

Reach& Reach::iterate(PyObject* object) {
  const Category category = category_of(object);
  const bool computes_its_items =
      category == Category::array
          ? PyArray_NDIM(as_array(object)) < 2
          : category == Category::flat || full_name_of(Py_TYPE(object)) == "itertools.count";
  if (computes_its_items) read(object);
  may_be_given_an_iterator_ =
      may_be_given_an_iterator_ || (category != Category::inert && is_written_in_python(Py_TYPE(object)));
  has_met_the_unknown_ = has_met_the_unknown_ || category == Category::unknown;

  if (category != Category::wrapper) return *this;
  const std::string_view type = full_name_of(Py_TYPE(object));
  Object source;
  PyObject* last = nullptr;
  for_each_referent(object, [&](PyObject* referent) {
    if (source == nullptr && !PyType_Check(referent)) source = shared(referent);
    return last = referent, true;
  });
  // Its function comes last. One in C looks at the items.
  if (type == "map" && !is_a_python_function(last)) return write(object);
  if (source && (type == "zip" || type == "map")) {
    for (Py_ssize_t index = 0; index < PyTuple_Size(source.get()); ++index)
      iterate(PyTuple_GetItem(source.get(), index));
    return *this;
  }
  return source ? iterate(source.get()) : *this;
}

Trust Reach::finish() {
  if (has_met_the_unknown_) return distrust();
  return has_met_an_array_ ? Trust::confined : Trust::inspects;
}

Trust Reach::finish_and_pass_on() {
  const Trust trust = finish();
  return trust != Trust::inspects ? trust : may_be_given_an_iterator_ ? Trust::iterates : Trust::full;
}

int Reach::take_visits() { return std::exchange(recent_visits, 0); }

Trust distrust() {
  if (position().site.code->only_makes_views) return Trust::confined;
  barrier();
  return Trust::none;
}

}  // namespace shunt::numpy
