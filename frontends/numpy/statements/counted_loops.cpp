#include "frontends/numpy/statements/counted_loops.hpp"

#include <algorithm>
#include <vector>

namespace shunt::numpy {
namespace {

struct CountedLoop {
  Object iterator;
  Seconds work_before;
  double rounds = 1;
};
auto& loops = *new std::vector<CountedLoop>;

void forget_those_that_ended() {
  std::erase_if(loops, [](const CountedLoop& loop) { return Py_REFCNT(loop.iterator.get()) == 1; });
}

}  // namespace

void note_iteration(PyObject* iterator, Seconds work_so_far) {
  if (!Py_IS_TYPE(iterator, &PyRangeIter_Type)) return;
  for (CountedLoop& loop : loops) {
    if (loop.iterator.get() == iterator) return static_cast<void>(++loop.rounds);
  }
  constexpr size_t most_loops = 4;
  forget_those_that_ended();
  if (loops.size() < most_loops) loops.push_back({shared(iterator), work_so_far});
}

Seconds work_ahead(Seconds work_so_far) {
  forget_those_that_ended();
  Seconds most = 0;
  for (const CountedLoop& loop : loops) {
    const Object left(PyObject_CallMethod(loop.iterator.get(), "__length_hint__", nullptr));
    if (left)
      most = std::max(most, (work_so_far - loop.work_before) / loop.rounds * PyLong_AsDouble(left.get()));
    if (!left) PyErr_Clear();
  }
  return most;
}

}  // namespace shunt::numpy
