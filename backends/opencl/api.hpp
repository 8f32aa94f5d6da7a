#pragma once

#include <CL/cl.h>

#include <shunt/plugin_kit.hpp>

#include "backends/opencl/arithmetic.hpp"

namespace shunt::opencl {

/// Throws a Failure that says what could not be done.
inline void check(cl_int result, const char* action) {
  if (result == CL_SUCCESS) return;
  const bool no_memory = result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY ||
                         result == CL_INVALID_BUFFER_SIZE;
  throw plugin::Failure(no_memory ? SHUNT_OUT_OF_MEMORY : SHUNT_FAILED,
                        std::string("cannot ") + action + ": " +
                            (no_memory ? "out of memory" : "OpenCL error " + std::to_string(result)));
}

struct Releaser {
  void operator()(cl_context handle) const { clReleaseContext(handle); }
  void operator()(cl_command_queue handle) const { clReleaseCommandQueue(handle); }
  void operator()(cl_mem handle) const { clReleaseMemObject(handle); }
  void operator()(cl_event handle) const { clReleaseEvent(handle); }
  void operator()(cl_program handle) const { clReleaseProgram(handle); }
  void operator()(cl_kernel handle) const { clReleaseKernel(handle); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser>;

/// Calls one of the clCreate functions, whose last parameter takes the status.
template <class Function, class... Arguments>
auto create(const char* action, Function* function, Arguments... arguments) {
  cl_int result = CL_SUCCESS;
  auto* handle = function(arguments..., &result);
  Owned<decltype(handle)> owned(handle);
  check(result, action);
  return owned;
}

/// Zero if the device does not know the property.
template <class T>
T property_of(cl_device_id device, cl_device_info property) {
  T value{};
  return clGetDeviceInfo(device, property, sizeof value, &value, nullptr) == CL_SUCCESS ? value : T{};
}

inline std::string text_of(cl_device_id device, cl_device_info property) {
  size_t bytes = 0;
  check(clGetDeviceInfo(device, property, 0, nullptr, &bytes), "query the device");
  std::string text(bytes, '\0');
  check(clGetDeviceInfo(device, property, bytes, text.data(), nullptr), "query the device");
  text.resize(std::strlen(text.c_str()));
  return text;
}

inline bool has_extension(cl_device_id device, const std::string& name) {
  return (" " + text_of(device, CL_DEVICE_EXTENSIONS) + " ").find(" " + name + " ") != std::string::npos;
}

inline bool has_float64(cl_device_id device) {
  return property_of<cl_device_fp_config>(device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
}

inline SinglePrecision single_precision_of(cl_device_id device) {
  const auto config = property_of<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  return {(config & CL_FP_DENORM) != 0, (config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
}

inline cl_mem memory_of(shunt_buffer* buffer) { return reinterpret_cast<cl_mem>(buffer); }

}  // namespace shunt::opencl
