// The running loops over a `range`. Their work to come pays for starting a device and moving arrays to it.
#pragma once

#include "core/base/seconds.hpp"
#include "frontends/numpy/hooks/arrays.hpp"

namespace shunt::numpy {

/// For whatever the program iterates over. Both are given all the work that has been recorded so far.
void note_iteration(PyObject* iterator, Seconds work_so_far);
Seconds work_ahead(Seconds work_so_far);

}  // namespace shunt::numpy
