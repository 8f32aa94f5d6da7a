#include <fmt/core.h>

#include <shunt/error.hpp>
#include <shunt/strided.hpp>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/bridge.hpp"
#include "runtime/evaluate/exchange.hpp"

namespace shunt {
namespace {

/// The bytes from the lowest element to the end of the highest. There is an element.
std::span<std::byte> span_of(const char* name, const StridedMemory& memory) {
  const auto bytes = static_cast<int64_t>(bytes_of(memory.dtype));
  const auto refuse = [&](const char* fault) {
    throw Error(fmt::format("{}: memory of the shape {} and the strides {} {}", name, to_string(memory.shape),
                            to_string(Shape(memory.strides)), fault));
  };
  if (memory.strides.size() != memory.shape.size()) refuse("needs a stride for each axis");
  if (memory.data == nullptr) refuse("has no address");
  if (reinterpret_cast<uintptr_t>(memory.data) %
          std::min<uintptr_t>(bytes, bytes_of(real_type_of(memory.dtype))) !=
      0)
    refuse("is not aligned for its type");
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t axis = 0; axis < memory.shape.size(); ++axis) {
    if (std::abs(static_cast<double>(memory.shape[axis] - 1) * static_cast<double>(memory.strides[axis])) >
        0x1p52)
      refuse("is larger than any machine's");
    const int64_t reach = (memory.shape[axis] - 1) * memory.strides[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  return {static_cast<std::byte*>(memory.data) + (lowest * bytes),
          static_cast<size_t>((highest - lowest + 1) * bytes)};
}

void check_type_and_shape(const char* name, const StridedMemory& memory) {
  if (bytes_of(memory.dtype) == 0)
    throw Error(fmt::format("{}: {} is not a type", name, static_cast<int>(memory.dtype)), Error::Kind::type);
  check_shape(name, memory.shape);
}

/// `storage_of` is given the bytes that the elements span.
template <class StorageOf>
Array array_over(const char* name, const StridedMemory& memory, node_kind::Data how,
                 const StorageOf& storage_of) {
  check_type_and_shape(name, memory);
  if (element_count(memory.shape) == 0) return zeros(memory.shape, memory.dtype);
  const std::span<std::byte> all = span_of(name, memory);
  const auto bytes = static_cast<int64_t>(bytes_of(memory.dtype));
  const Expression whole = expression::data(memory.dtype, {std::ssize(all) / bytes}, storage_of(all), how);
  return wrap(expression::view(whole, memory.shape,
                               {{memory.strides.begin(), memory.strides.end()},
                                (static_cast<std::byte*>(memory.data) - all.data()) / bytes}));
}

Device& exchanging_device(const std::string& id) {
  for (Device* device : exchanging_devices(Runtime::instance())) {
    if (device->id() == id) return *device;
  }
  throw Error("DLPack: " + id + " cannot be used");
}

}  // namespace

Array borrow_strided(const StridedMemory& memory, std::shared_ptr<void> owner) {
  return array_over("borrow_strided", memory, {.is_borrowed = true}, [&](std::span<std::byte> all) {
    return Storage::borrowing(all.data(), all.size(), std::move(owner));
  });
}

std::vector<detail::ExchangingDevice> detail::exchanging_devices() {
  Runtime& runtime = Runtime::instance();
  std::vector<ExchangingDevice> all;
  for (const Device* device : shunt::exchanging_devices(runtime)) {
    all.push_back({device->id(), runtime.inventory().platform_of(*device).plugin().table().dlpack_type,
                   device->index()});
  }
  return all;
}

std::shared_ptr<void> detail::export_copy(const Array& x, const std::string& device) {
  if (x.size() == 0) return nullptr;
  return export_from(Runtime::instance(), exchanging_device(device), unwrap(x).node);
}

Array detail::import_copy(const StridedMemory& memory, const std::string& device) {
  return array_over("from_dlpack", memory, {}, [&](std::span<std::byte> all) {
    return import_to(Runtime::instance(), exchanging_device(device), all.data(), {boolean, std::ssize(all)});
  });
}

void copy_to_strided(Array x, const StridedMemory& memory) {
  constexpr const char* name = "copy_to_strided";
  check_type_and_shape(name, memory);
  if (x.dtype() != memory.dtype || x.shape() != memory.shape) {
    throw Error(fmt::format("{}: the array is {} {}, but the memory is {} {}", name, name_of(x.dtype()),
                            to_string(x.shape()), name_of(memory.dtype), to_string(memory.shape)));
  }
  if (x.size() == 0) return;
  const std::span<std::byte> target = span_of(name, memory);

  // The array is turned to lie as the memory does, which costs the kernel that computes it nothing more.
  std::vector<size_t> order(memory.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t axis) { return memory.shape[axis] == 1; });
  std::ranges::sort(order, std::greater{}, [&](size_t axis) { return std::abs(memory.strides[axis]); });
  const Strides dense = dense_strides(memory.shape);
  Shape shape;
  Access access;
  std::vector<int64_t> strides;
  for (const size_t axis : order) {
    const bool is_backwards = memory.strides[axis] < 0;
    shape.push_back(memory.shape[axis]);
    access.strides.push_back(is_backwards ? -dense[axis] : dense[axis]);
    access.offset += is_backwards ? (shape.back() - 1) * dense[axis] : 0;
    strides.push_back(std::abs(memory.strides[axis]));
  }
  for (int64_t axis = std::ssize(order) - 1, reach = 0; axis >= 0;
       reach += (shape[axis] - 1) * strides[axis], --axis) {
    if (strides[axis] > reach) continue;
    throw Error(fmt::format("{}: with the strides {}, elements of the shape {} may lie in one place", name,
                            to_string(Shape(memory.strides)), to_string(memory.shape)));
  }
  // What has been read must not depend on borrowed memory afterwards.
  const bool is_turned = access != Access{dense_strides(shape)};
  if (is_turned && !ArrayAccess::is_the_last_use(x)) eval(x);
  x = wrap(expression::view(unwrap(x), shape, access));
  Runtime::instance().arrays().read(unwrap(x).node, {target.data(), bytes_of(x.dtype()), shape, strides},
                                    ArrayAccess::is_the_last_use(x));
}

}  // namespace shunt
