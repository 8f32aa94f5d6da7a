// The allocations whose memory is not simply the program's at present: it is yet to be read or written, or a
// device has a copy. They are found by address, so it does not matter how an array came to be a view of one.
#pragma once

#include "core/base/function_ref.hpp"
#include "frontends/numpy/hooks/arrays.hpp"
#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

using AllocationPtr = std::shared_ptr<Allocation>;

/// From now on, shunt hears when an array dies.
void watch_deaths();

bool tracks_any();
/// Null if it is not tracked.
Allocation* allocation_of(PyArrayObject* array);
/// Null unless NumPy's default allocator has given the memory to an array of numbers.
Allocation* track(PyArrayObject* array);
/// The array is plain, has few enough axes, and lies in the allocation.
Operand view_of(PyArrayObject* array, Allocation& allocation);
/// For one that is tracked.
AllocationPtr share(const Allocation& allocation);
std::vector<AllocationPtr> all_tracked();
/// The memory is the program's alone again.
void forget(Allocation& allocation);

/// Of the arrays that have died since `begin_a_tape`, and whose contents a statement has yet to read.
size_t retained_bytes();
void begin_a_tape();
/// While a tape runs, it may be writing to any of them.
void retain_all(bool is_on);

/// The test mode, in which a missing barrier is a crash.
inline bool protects_pages = false;
/// In that mode, makes each page fault that nothing may touch at present, or none.
void protect_pages(bool is_on);

/// For an array with no more axes than a statement's may have.
inline Extents shape_of(PyArrayObject* array) {
  return Extents({PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))});
}

}  // namespace shunt::numpy
