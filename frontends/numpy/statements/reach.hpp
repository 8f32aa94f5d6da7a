// Which arrays the interpreter's or NumPy's C code can reach through an object. Python code needs no such
// care, since each of its instructions is heard of.
#pragma once

#include "frontends/numpy/hooks/arrays.hpp"

namespace shunt::numpy {

enum class Category : uint8_t {
  unknown,
  inert,      ///< it leads to no array
  array,      ///< an `ndarray` itself
  flat,       ///< an array's `flat`
  container,  ///< or an iterator over one; C code may look at what it holds
  wrapper,    ///< an iterator that draws on the first thing that it holds, or on each of those
  instance,   ///< of a class that is all Python
  function,   ///< in Python
  generator,
};
Category category_of(PyObject* object);
Category category_of_instances(PyTypeObject* type);
/// Whether a `class` statement has made it.
bool is_written_in_python(PyTypeObject* type);
/// Itself, or else the first of its bases that is not written in Python.
PyTypeObject* c_base_of(PyTypeObject* type);
bool is_a_python_function(PyObject* object);

/// What has to happen when Python code returns into the instruction that has called it.
enum class Trust : uint8_t {
  full,      ///< nothing, since the result goes to the stack
  iterates,  ///< C code may take the result's items
  inspects,  ///< C code may look at the result, or reuse it if it is a temporary
  confined,  ///< the same, and it is at work on arrays, which no statement has used since
  none,      ///< a barrier
};

/// Prepares for C code that touches nothing but what it is given.
class Reach {
 public:
  enum class Code : uint8_t {
    any,
    builtin,  ///< Python's own, which leaves an instance's attributes to its methods
  };

  explicit Reach(Code code = Code::any) : code_(code) {}

  /// Null is passed over.
  Reach& read(PyObject* object) { return visit(object, false, 0), *this; }
  Reach& write(PyObject* object) { return visit(object, true, 0), *this; }
  /// The code takes its items one by one, and does not look at them.
  Reach& iterate(PyObject* object);

  /// Makes a barrier if it has met something unknown.
  Trust finish();
  /// The same, for code that hands whatever Python code gives it straight on.
  Trust finish_and_pass_on();

  /// How many objects all have looked at since the last call.
  static int take_visits();

 private:
  void visit(PyObject* object, bool writes, int depth);

  Code code_;
  bool has_met_an_array_ = false;
  bool has_met_the_unknown_ = false;
  bool may_be_given_an_iterator_ = false;
  int visits_ = 0;
};

/// Makes a barrier.
Trust distrust();

}  // namespace shunt::numpy
