// Stands in front of NumPy's default allocator. A handler of shunt's own would belong to one context, which
// new threads lack, and would show in `get_handler_name`.
#include <algorithm>
#include <cstring>
#include <utility>

#include "frontends/numpy/hooks/handlers.hpp"

namespace shunt::numpy {
namespace {

// The C library keeps smaller blocks by itself.
constexpr size_t fewest_bytes_to_keep = size_t{128} << 10;
constexpr Seconds cost_of_a_new_byte = 0.1e-9;

PyDataMemAllocator* installed = nullptr;
PyDataMemAllocator original_allocator;

void* take_block(size_t bytes, bool is_zeroed) {
  if (bytes < fewest_bytes_to_keep) return nullptr;
  const Seconds cost = cost_of_a_new_byte * static_cast<double>(std::min(bytes, fewest_bytes_born_zero));
  constexpr size_t fewest_bytes_to_matter = size_t{4} << 20;
  if (bytes >= fewest_bytes_to_matter) look_for_a_new_memory_limit();
  // Zeros are work for the threads.
  const Services* services = services_for(is_zeroed ? cost : 0, seconds_now()).services;
  if (services != nullptr) return services->take_block(bytes, is_zeroed);
  // A `malloc` that fails reserves 64 MiB for another heap, so the spare blocks go before it is tried.
  if (loaded_services() != nullptr) loaded_services()->free_spare_blocks();
  note_missed_work(cost);
  return nullptr;
}

/// The program may have lowered its limit since the spare blocks were kept.
template <class... Arguments>
void* from_numpy(void* (*allocate)(Arguments...), std::type_identity_t<Arguments>... arguments) {
  void* memory = allocate(arguments...);
  if (memory != nullptr || loaded_services() == nullptr) return memory;
  loaded_services()->free_spare_blocks();
  return allocate(arguments...);
}

void* allocate_array(void* own, size_t bytes) {
  const bool needs_zeros =
      bytes >= fewest_bytes_born_zero && context().split == nullptr && !context().fills_new_arrays;
  void* block = take_block(bytes, needs_zeros);
  return block != nullptr ? block : from_numpy(original_allocator.malloc, own, bytes);
}

void* allocate_zeros(void* own, size_t count, size_t element_bytes) {
  size_t bytes = 0;
  void* block = __builtin_mul_overflow(count, element_bytes, &bytes) ? nullptr : take_block(bytes, true);
  return block != nullptr ? block : from_numpy(original_allocator.calloc, own, count, element_bytes);
}

// The size that NumPy gives is not always the one that it asked for, but it is small only if that was.
void free_array(void* own, void* block, size_t bytes) {
  const Services* services = bytes >= fewest_bytes_to_keep / 2 ? loaded_services() : nullptr;
  if (services == nullptr || !services->give_back_block(block))
    return original_allocator.free(own, block, bytes);
  // Nothing would take it again.
  if (services_for(0, seconds_now()).services == nullptr) services->free_spare_blocks();
}

// An array that grows or shrinks leaves the pool, so that the system can move its pages from then on.
void* resize_array(void* own, void* block, size_t bytes) {
  const Services* services = loaded_services();
  const size_t before = services != nullptr ? services->bytes_of_block(block) : 0;
  if (before == 0) return from_numpy(original_allocator.realloc, own, block, bytes);
  void* moved = from_numpy(original_allocator.realloc, own, nullptr, bytes);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min(bytes, before));
  services->give_back_block(block);
  return moved;
}

}  // namespace

std::optional<Allocator> default_allocator() {
  auto* handler =
      static_cast<PyDataMem_Handler*>(PyCapsule_GetPointer(PyDataMem_DefaultHandler, "mem_handler"));
  if (handler == nullptr) return std::nullopt;
  installed = &handler->allocator;
  original_allocator = *installed;
  return Allocator{installed->ctx, installed->malloc, installed->free};
}

void hook_memory() {
  *installed = {installed->ctx, allocate_array, allocate_zeros, resize_array, free_array};
}

void* allocate_scratch(size_t bytes, bool is_needed) {
  if (!is_needed && !loaded_services()->has_room_for(bytes)) return nullptr;
  const PyGILState_STATE state = PyGILState_Ensure();
  const bool before = std::exchange(context().fills_new_arrays, true);
  void* block = installed->malloc(installed->ctx, bytes);
  context().fills_new_arrays = before;
  PyGILState_Release(state);
  return block;
}

void free_scratch(void* block, size_t bytes) {
  const PyGILState_STATE state = PyGILState_Ensure();
  installed->free(installed->ctx, block, bytes);
  PyGILState_Release(state);
}

}  // namespace shunt::numpy
