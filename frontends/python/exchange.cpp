// Memory to and from other libraries, by the buffer protocol and by DLPack.
#include <dlpack/dlpack.h>

#include <algorithm>

#include "frontends/array/bridge.hpp"
#include "frontends/python/array_object.hpp"
#include "frontends/python/module.hpp"

namespace shunt::python {
namespace {

// What DLPack 1.0 added. The header of a stable distribution is older.
struct VersionedTensor {
  uint32_t major;
  uint32_t minor;
  void* manager_ctx;
  void (*deleter)(VersionedTensor* self);
  uint64_t flags;
  DLTensor dl_tensor;
};
constexpr uint64_t is_read_only = 1;
constexpr uint64_t is_a_copy = 2;
constexpr uint8_t bool_code = 6;

template <class Managed>
constexpr const char* capsule_name =
    std::same_as<Managed, VersionedTensor> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* used_name =
    std::same_as<Managed, VersionedTensor> ? "used_dltensor_versioned" : "used_dltensor";

uint8_t code_of(DType dtype) {
  if (dtype == boolean) return bool_code;
  if (dtype == bfloat16) return kDLBfloat;
  if (is_complex(dtype)) return kDLComplex;
  if (is_floating(dtype)) return kDLFloat;
  return name_of(dtype)[0] == 'u' ? kDLUInt : kDLInt;
}

std::optional<DType> dtype_with(uint8_t code, size_t bits) {
  for (shunt_dtype number = 0; shunt_dtype_bytes(number) != 0; ++number) {
    if (code_of(DType{number}) == code && 8 * shunt_dtype_bytes(number) == bits) return DType{number};
  }
  return std::nullopt;
}

using DLPackDevice = std::pair<int64_t, int64_t>;
constexpr DLPackDevice the_host{kDLCPU, 0};

struct Foreign {
  StridedMemory memory;
  std::shared_ptr<void> owner;
};

Foreign buffer_in(PyObject* object, int flags) {
  const auto buffer = std::make_shared<Py_buffer>();
  if (PyObject_GetBuffer(object, buffer.get(), flags) != 0) throw Raised{};
  std::shared_ptr<void> owner = owner_that_calls([buffer] { PyBuffer_Release(buffer.get()); });
  std::string_view format = buffer->format != nullptr ? buffer->format : "B";
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  constexpr std::array<std::pair<std::string_view, uint8_t>, 5> kinds{{{" ? ", bool_code},
                                                                       {" b h i l q n ", kDLInt},
                                                                       {" B H I L Q N ", kDLUInt},
                                                                       {" e f d ", kDLFloat},
                                                                       {" Zf Zd ", kDLComplex}}};
  std::optional<DType> dtype;
  for (const auto& [formats, code] : kinds) {
    if (formats.find(" " + std::string(format) + " ") != std::string_view::npos)
      dtype = dtype_with(code, 8 * static_cast<size_t>(buffer->itemsize));
  }
  if (!dtype)
    raise(PyExc_BufferError, "shunt has no type for elements of the format '" + std::string(format) + "'");
  const Shape shape(std::vector<int64_t>(buffer->shape, buffer->shape + buffer->ndim));
  std::vector<int64_t> strides = detail::Window::whole(shape).strides;
  bool is_aligned =
      reinterpret_cast<uintptr_t>(buffer->buf) % (buffer->itemsize / (is_complex(*dtype) ? 2 : 1)) == 0;
  for (size_t axis = 0; axis < strides.size() && buffer->strides != nullptr; ++axis) {
    is_aligned = is_aligned && buffer->strides[axis] % buffer->itemsize == 0;
    if (shape[axis] > 1) strides[axis] = buffer->strides[axis] / buffer->itemsize;
  }
  if (!is_aligned && buffer->len > 0) raise(PyExc_BufferError, "the elements are not aligned in memory");
  return {{buffer->buf, *dtype, shape, std::move(strides)}, std::move(owner)};
}

template <class Managed>
Foreign tensor_in(PyObject* capsule, DLPackDevice wanted) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, capsule_name<Managed>));
  if (managed == nullptr) throw Raised{};
  const auto refuse_tensor = [](const std::string& fault) {
    raise(PyExc_BufferError, "from_dlpack: the tensor " + fault);
  };
  if constexpr (std::same_as<Managed, VersionedTensor>) {
    if (managed->major != 1)
      refuse_tensor("is of DLPack " + std::to_string(managed->major) + ", but shunt knows 1");
  }
  const DLTensor& tensor = managed->dl_tensor;
  const auto [code, bits, lanes] = tensor.dtype;
  const std::optional<DType> dtype = lanes == 1 ? dtype_with(code, bits) : std::nullopt;
  const auto device = std::bit_cast<int32_t>(tensor.device.device_type);
  if (wanted == the_host ? device != kDLCPU && device != kDLCUDAHost
                         : DLPackDevice(device, tensor.device.device_id) != wanted)
    refuse_tensor("lies on a device of type " + std::to_string(device) + ", and not where it was asked for");
  if (!dtype) {
    refuse_tensor("has the type code " + std::to_string(code) + ", " + std::to_string(bits) + " bits and " +
                  std::to_string(lanes) + " lanes, which shunt has no type for");
  }
  if (tensor.ndim < 0 || tensor.ndim > SHUNT_MAX_RANK || (tensor.ndim > 0 && tensor.shape == nullptr))
    refuse_tensor("has " + std::to_string(tensor.ndim) + " axes, but needs a shape of at most 8");
  const Shape shape =
      zeros(std::vector(tensor.shape, tensor.shape + tensor.ndim)).shape();  // which checks it
  PyCapsule_SetName(capsule, used_name<Managed>);
  return {{static_cast<std::byte*>(tensor.data) + tensor.byte_offset, dtype.value_or(boolean), shape,
           tensor.strides != nullptr ? std::vector(tensor.strides, tensor.strides + tensor.ndim)
                                     : detail::Window::whole(shape).strides},
          owner_that_calls([managed] {
            if (managed->deleter != nullptr) managed->deleter(managed);
          })};
}

Foreign any_tensor_in(PyObject* capsule, DLPackDevice wanted) {
  return PyCapsule_IsValid(capsule, capsule_name<VersionedTensor>) != 0
             ? tensor_in<VersionedTensor>(capsule, wanted)
             : tensor_in<DLManagedTensor>(capsule, wanted);
}

/// To NumPy and its like, any byte but 0 is true.
template <class Read>
Array with_plain_bools(Foreign foreign, const Read& read) {
  if (foreign.memory.dtype != boolean) return read(std::move(foreign));
  foreign.memory.dtype = uint8;
  return read(std::move(foreign)) != 0;
}

Array borrowed_or_copied(Foreign foreign, bool borrows) {
  if (borrows) return borrow_strided(foreign.memory, std::move(foreign.owner));
  Array borrowed = borrow_strided(foreign.memory);
  const auto count = static_cast<size_t>(borrowed.size());
  constexpr size_t quick_to_copy = size_t{1} << 15;
  if (count <= quick_to_copy && foreign.memory.strides == detail::Window::whole(borrowed.shape()).strides)
    return detail::copy_array(borrowed.dtype(), foreign.memory.data, count, borrowed.shape());
  wait_for([borrowed, owner = std::move(foreign.owner)] { eval(borrowed); });
  return borrowed;
}

Array array_from(Foreign foreign, bool borrows) {
  return with_plain_bools(std::move(foreign),
                          [&](Foreign plain) { return borrowed_or_copied(std::move(plain), borrows); });
}

/// The elements in row-major order, in memory that nothing else has unless `shares`.
std::shared_ptr<const std::byte> elements_of(const Array& x, bool shares) {
  const size_t bytes = static_cast<size_t>(x.size()) * bytes_of(x.dtype());
  if (bytes == 0) return detail::allocate_bytes(1);
  return result_of([=]() -> std::shared_ptr<const std::byte> {
    if (shares) {
      eval(x);
      // While the array is held, no update overwrites its memory.
      const auto both = std::make_shared<std::pair<Array, std::shared_ptr<const std::byte>>>(
          x, detail::ArrayBytes(x).piece(0, bytes));
      return {both, both->second.get()};
    }
    std::shared_ptr<std::byte> memory = detail::allocate_bytes(bytes);
    copy_to_strided(x, {memory.get(), x.dtype(), x.shape(), detail::Window::whole(x.shape()).strides});
    return memory;
  });
}

template <class Managed>
Object exported(const Array& x, std::shared_ptr<const void> memory, DLPackDevice device, bool shares) {
  struct Export {
    std::shared_ptr<const void> memory;
    detail::Window window;
    Managed managed{.dl_tensor = {.device = {kDLCPU}}};
  };
  auto made = std::make_unique<Export>(Export{std::move(memory), detail::Window::whole(x.shape())});
  Managed& managed = made->managed;
  managed.dl_tensor = {const_cast<void*>(made->memory.get()),
                       {static_cast<DLDeviceType>(device.first), static_cast<int>(device.second)},
                       static_cast<int>(x.ndim()),
                       {code_of(x.dtype()), static_cast<uint8_t>(8 * bytes_of(x.dtype())), 1},
                       made->window.shape.data(),
                       made->window.strides.data()};
  managed.manager_ctx = made.release();
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  if constexpr (std::same_as<Managed, VersionedTensor>) {
    managed.major = 1;
    managed.flags = shares ? is_read_only : is_a_copy;
  }
  return owned(PyCapsule_New(&managed, capsule_name<Managed>, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, capsule_name<Managed>) == 0) return;  // its consumer owns it
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, capsule_name<Managed>));
    unused->deleter(unused);
  }));
}

Object bytes_in(PyObject* array) {
  const Array x = value_to_read(array);
  const std::shared_ptr<const std::byte> memory = elements_of(x, false);
  return owned(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(memory.get()),
                                         x.size() * static_cast<int64_t>(bytes_of(x.dtype()))));
}

// Once an interrupted call has returned, nothing may write the caller's memory.
std::monostate copy_into(PyObject* array, PyObject* target) {
  const Array x = value_to_read(array);
  const Foreign foreign = buffer_in(target, PyBUF_RECORDS);
  wait_for([x] { detail::compute({x}); });
  wait_to_the_end([&] { copy_to_strided(x, foreign.memory); });
  return {};
}

}  // namespace

void add_exchange_functions(Module& module) {
  module.add(
      "from_buffer", +[](PyObject* object, bool borrows) {
        Array x = array_from(buffer_in(object, PyBUF_RECORDS_RO), borrows);
        release_what_is_due();
        return x;
      });
  module.add(
      "from_capsule",
      +[](PyObject* capsule, bool borrows) { return array_from(any_tensor_in(capsule, the_host), borrows); });
  module.add(
      "to_capsule", +[](PyObject* array, bool is_versioned, bool shares) {
        const Array x = value_to_read(array);
        return (is_versioned ? exported<VersionedTensor>
                             : exported<DLManagedTensor>)(x, elements_of(x, shares), the_host, shares);
      });
  module.add(
      "exchanging_devices", +[] {
        const Object all = owned(PyDict_New());
        for (const auto& [id, type, index] : result_of(detail::exchanging_devices))
          PyDict_SetItem(all.get(), to_python(std::vector<int64_t>{type, index}).get(), to_python(id).get());
        return shared(all.get());
      });
  module.add(
      "from_device_capsule", +[](PyObject* capsule, DLPackDevice device, const std::string& id) {
        Array x = result_of([id, foreign = any_tensor_in(capsule, device)] {
          return with_plain_bools(
              foreign, [&](const Foreign& plain) { return detail::import_copy(plain.memory, id); });
        });
        release_what_is_due();
        return x;
      });
  module.add(
      "to_device_capsule",
      +[](PyObject* array, bool is_versioned, DLPackDevice device, const std::string& id) {
        const Array x = value_to_read(array);
        return (is_versioned
                    ? exported<VersionedTensor>
                    : exported<DLManagedTensor>)(x, result_of([=] { return detail::export_copy(x, id); }),
                                                 device, false);
      });
  module.add(
      "from_bytes", +[](PyObject* bytes, DType dtype, const Shape& shape) {
        const char* data = PyBytes_AsString(bytes);
        if (data == nullptr) throw Raised{};
        return detail::copy_array(dtype, data, static_cast<size_t>(PyBytes_Size(bytes)) / bytes_of(dtype),
                                  shape);
      });
  module.add("to_bytes", bytes_in);
  module.add("copy_to", copy_into);
}

}  // namespace shunt::python
