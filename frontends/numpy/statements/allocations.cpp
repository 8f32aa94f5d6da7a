#include "frontends/numpy/statements/allocations.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <utility>

#include "frontends/numpy/hooks/hook.hpp"

namespace shunt::numpy {
namespace {

auto& tracked = *new std::map<const char*, AllocationPtr>;
destructor numpys_destructor = nullptr;
size_t bytes_retained = 0;
bool retains_all = false;

void forbid(Allocation& allocation, int accesses) {
  if (std::exchange(allocation.protection, accesses) == accesses) return;
  const auto page = static_cast<size_t>(getpagesize());
  const size_t lead = -reinterpret_cast<uintptr_t>(allocation.data) % page;
  if (allocation.bytes >= lead + page) {
    mprotect(allocation.data + lead, (allocation.bytes - lead) / page * page,
             (PROT_READ | PROT_WRITE) & ~accesses);
  }
}

/// Gives its memory to an array that the program has never seen.
std::shared_ptr<void> take_memory_from(PyArrayObject* dying) {
  auto* old = reinterpret_cast<PyArrayObject_fields*>(dying);
  const npy_intp bytes = PyArray_NBYTES(dying);
  PyObject* heir =
      PyArray_New(&PyArray_Type, 1, &bytes, NPY_BYTE, nullptr, old->data, 0, NPY_ARRAY_CARRAY, nullptr);
  PyArray_CLEARFLAGS(dying, NPY_ARRAY_OWNDATA);
  if (heir == nullptr) return nullptr;
  PyArray_ENABLEFLAGS(as_array(heir), NPY_ARRAY_OWNDATA);
  reinterpret_cast<PyArrayObject_fields*>(heir)->mem_handler = std::exchange(old->mem_handler, nullptr);
  return {heir, [](void* array) { Py_DECREF(static_cast<PyObject*>(array)); }};
}

[[gnu::noinline]] void note_death(PyArrayObject* owner) {
  const auto found = tracked.find(PyArray_BYTES(owner));
  if (found == tracked.end()) return;
  Allocation& allocation = *found->second;
  forbid(allocation, 0);
  allocation.is_alive = false;
  if (allocation.is_on_the_tape() && (retains_all || (!allocation.is_new && allocation.is_on_host))) {
    allocation.keeper = take_memory_from(owner);
    bytes_retained += allocation.bytes;
  } else {
    allocation.data = nullptr;
  }
  tracked.erase(found);
}

void destroy_array(PyObject* array) {
  if (!tracked.empty() && PyArray_CHKFLAGS(as_array(array), NPY_ARRAY_OWNDATA) != 0)
    note_death(as_array(array));
  numpys_destructor(array);
}

/// Nothing if it has gaps.
std::optional<Extents> shape_in_memory(PyArrayObject* owner) {
  if (PyArray_NDIM(owner) > Extents::most_axes) return std::nullopt;
  Extents shape = shape_of(owner);
  if (PyArray_IS_C_CONTIGUOUS(owner)) return shape;
  std::vector<std::pair<npy_intp, npy_intp>> axes;
  axes.reserve(static_cast<size_t>(shape.rank));
  for (int axis = 0; axis < shape.rank; ++axis) axes.emplace_back(PyArray_STRIDE(owner, axis), shape[axis]);
  std::ranges::sort(axes);
  npy_intp reach = PyArray_ITEMSIZE(owner);
  for (int axis = shape.rank; const auto& [stride, length] : axes) {
    if (length > 1 && stride != reach) return std::nullopt;
    reach *= length;
    shape[--axis] = length;
  }
  return shape;
}

}  // namespace

void watch_deaths() {
  if (numpys_destructor == nullptr)
    numpys_destructor = std::exchange(destructor_of(&PyArray_Type), destroy_array);
}

bool tracks_any() { return !tracked.empty(); }

Allocation* allocation_of(PyArrayObject* array) {
  const char* address = PyArray_BYTES(array);
  auto found = tracked.upper_bound(address);
  if (found == tracked.begin()) return nullptr;
  Allocation& below = *(--found)->second;
  return static_cast<size_t>(address - below.data) < below.bytes ? &below : nullptr;
}

Allocation* track(PyArrayObject* array) {
  if (Allocation* known = allocation_of(array)) return known;
  PyArrayObject* owner = array;
  while (owner != nullptr && PyArray_CHKFLAGS(owner, NPY_ARRAY_OWNDATA) == 0)
    owner = plain_array(PyArray_BASE(owner));
  if (owner == nullptr || PyArray_HANDLER(owner) != PyDataMem_DefaultHandler ||
      PyArray_BASE(owner) != nullptr || size_of(owner) == 0)
    return nullptr;
  const std::optional<Extents> shape = shape_in_memory(owner);
  if (!shape) return nullptr;
  const auto bytes = static_cast<size_t>(shape->product() * PyArray_ITEMSIZE(owner));
  AllocationPtr& made = tracked[PyArray_BYTES(owner)];
  made = std::make_shared<Allocation>(
      Allocation{PyArray_BYTES(owner), bytes, runtime_type_of(PyArray_TYPE(owner)), *shape});
  return made.get();
}

Operand view_of(PyArrayObject* array, Allocation& allocation) {
  const int type = PyArray_TYPE(array);
  Operand view{&allocation, type, runtime_type_of(type), PyArray_BYTES(array) - allocation.data};
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    view.shape.push_back(PyArray_DIM(array, axis));
    view.strides.push_back(PyArray_DIM(array, axis) > 1 ? PyArray_STRIDE(array, axis) : 0);
  }
  return view;
}

AllocationPtr share(const Allocation& allocation) { return tracked.at(allocation.data); }

std::vector<AllocationPtr> all_tracked() {
  std::vector<AllocationPtr> all;
  all.reserve(tracked.size());
  for (const auto& [address, allocation] : tracked) all.push_back(allocation);
  return all;
}

void forget(Allocation& allocation) {
  if (!allocation.is_alive) return;
  forbid(allocation, 0);
  allocation.value = nullptr;
  tracked.erase(static_cast<const char*>(allocation.data));
}

size_t retained_bytes() { return bytes_retained; }
void begin_a_tape() { bytes_retained = 0; }
void retain_all(bool is_on) { retains_all = is_on; }

void protect_pages(bool is_on) {
  if (!protects_pages) return;
  for (const auto& [address, allocation] : tracked) {
    const bool is_stale = allocation->is_written || !allocation->is_on_host;
    const int accesses = is_stale                                   ? PROT_READ | PROT_WRITE
                         : allocation->is_read || allocation->value ? PROT_WRITE
                                                                    : 0;
    forbid(*allocation, is_on ? accesses : 0);
  }
}

}  // namespace shunt::numpy
