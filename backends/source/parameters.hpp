#pragma once

#include <shunt/kernel.h>

#include <string>
#include <vector>

namespace shunt::source {

/// A parameter of a generated function together with its value, so that the two cannot disagree.
struct Parameter {
  std::string declaration;
  size_t bytes = 0;
  union {
    shunt_buffer* buffer;
    int64_t i64;
    int32_t i32;
    uint8_t u8;
    double f64;
    float f32;
  } value{};
};

const char* type_name(shunt_dtype dtype);

Parameter index_parameter(const std::string& name, int64_t value);
Parameter buffer_parameter(const std::string& name, shunt_dtype dtype, shunt_buffer* buffer, bool writable);

/// Strides of 0 and 1 are printed into the source. The others are parameters.
inline bool is_printed_stride(int64_t stride) { return stride == 0 || stride == 1; }

/// `out`, `out_offset`, and for axis a, input i and scalar s: `extentA`, `inI`, `inI_offset`, `inI_strideA`,
/// `scalarS`.
std::vector<Parameter> operand_parameters(const shunt_kernel& kernel);

}  // namespace shunt::source
