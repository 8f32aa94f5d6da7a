#include "backends/source/parameters.hpp"

#include <shunt/plugin.hpp>

namespace shunt::source {
namespace {

Parameter scalar_parameter(int32_t index, shunt_dtype dtype, shunt_scalar scalar) {
  Parameter parameter{.declaration = std::string(type_name(dtype)) + " scalar" + std::to_string(index),
                      .bytes = shunt_dtype_bytes(dtype)};
  switch (dtype) {
    case SHUNT_BOOL: parameter.value.u8 = static_cast<uint8_t>(scalar.integer); break;
    case SHUNT_INT32: parameter.value.i32 = static_cast<int32_t>(scalar.integer); break;
    case SHUNT_INT64: parameter.value.i64 = scalar.integer; break;
    case SHUNT_FLOAT32: parameter.value.f32 = static_cast<float>(scalar.real); break;
    default: parameter.value.f64 = scalar.real; break;
  }
  return parameter;
}

}  // namespace

const char* type_name(shunt_dtype dtype) {
  switch (dtype) {
    case SHUNT_BOOL: return "u8";
    case SHUNT_INT32: return "i32";
    case SHUNT_INT64: return "i64";
    case SHUNT_FLOAT32: return "float";
    case SHUNT_FLOAT64: return "double";
    default: throw plugin::Failure(SHUNT_BAD_KERNEL, "unknown type " + std::to_string(dtype));
  }
}

Parameter index_parameter(const std::string& name, int64_t value) {
  return {.declaration = "i64 " + name, .bytes = sizeof value, .value = {.i64 = value}};
}

Parameter buffer_parameter(const std::string& name, shunt_dtype dtype, shunt_buffer* buffer, bool writable) {
  return {.declaration =
              std::string(writable ? "GLOBAL " : "GLOBAL const ") + type_name(dtype) + "* RESTRICT " + name,
          .bytes = sizeof(void*),
          .value = {.buffer = buffer}};
}

std::vector<Parameter> operand_parameters(const shunt_kernel& kernel) {
  const shunt_program& program = *kernel.program;
  const shunt_tensor& output = kernel.outputs[0];
  std::vector<Parameter> parameters{buffer_parameter("out", output.dtype, output.buffer, true),
                                    index_parameter("out_offset", output.offset)};
  for (int axis = 0; axis < program.rank; ++axis) {
    parameters.push_back(index_parameter("extent" + std::to_string(axis), program.shape[axis]));
  }
  for (int32_t i = 0; i < kernel.input_count; ++i) {
    const shunt_tensor& input = kernel.inputs[i];
    const std::string name = "in" + std::to_string(i);
    parameters.push_back(buffer_parameter(name, input.dtype, input.buffer, false));
    parameters.push_back(index_parameter(name + "_offset", input.offset));
    for (int axis = 0; axis < input.rank; ++axis) {
      if (is_printed_stride(input.strides[axis])) continue;
      parameters.push_back(index_parameter(name + "_stride" + std::to_string(axis), input.strides[axis]));
    }
  }
  for (int32_t i = 0; i < program.step_count; ++i) {
    const shunt_step& step = program.steps[i];
    if (step.opcode != SHUNT_OP_SCALAR) continue;
    parameters.push_back(scalar_parameter(step.operands[0], step.dtype, kernel.scalars[step.operands[0]]));
  }
  return parameters;
}

}  // namespace shunt::source
