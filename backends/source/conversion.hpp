#pragma once

#include <shunt/routines.hpp>

namespace shunt::source {

/// The fused program that copies matrices to others of another type.
class Conversion {
 public:
  /// The strides are those from one matrix to the next.
  Conversion(const plugin::Matrix& from, const plugin::Matrix& to, int64_t count = 1, int64_t from_stride = 0,
             int64_t to_stride = 0)
      : input_(tensor_of(from, count, from_stride)),
        output_(tensor_of(to, count, to_stride)),
        steps_{{{SHUNT_OP_INPUT, from.dtype, {0, -1, -1}}, {SHUNT_OP_CAST, to.dtype, {0, -1, -1}}}},
        program_{sizeof program_, steps_.data(), 2, 3, {count, to.columns, to.rows}} {}
  Conversion(const Conversion&) = delete;
  Conversion& operator=(const Conversion&) = delete;

  [[nodiscard]] shunt_kernel kernel() const {
    return {sizeof(shunt_kernel), SHUNT_OPERATION_FUSED, &input_, &output_, nullptr, 1, 1, 0, &program_, ""};
  }

 private:
  static shunt_tensor tensor_of(const plugin::Matrix& x, int64_t count, int64_t stride) {
    return {x.buffer, x.offset, x.dtype, 3, {count, x.columns, x.rows}, {stride, x.leading, 1}};
  }

  shunt_tensor input_, output_;
  std::array<shunt_step, 2> steps_;
  shunt_program program_;
};

}  // namespace shunt::source
