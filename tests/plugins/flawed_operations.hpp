// What the flawed plugin computes by itself, all of it rightly: the batched solvers, and `offset`, which adds
// its attribute to each element.
#pragma once

#include <cmath>
#include <shunt/plugin_kit.hpp>

namespace shunt::test {

inline std::byte* address_of(const shunt_tensor& x, int64_t ahead) {
  return reinterpret_cast<std::byte*>(x.buffer) + ((x.offset + ahead) * shunt_dtype_bytes(x.dtype));
}

template <class T>
T& element_of(const shunt_tensor& x, int64_t i, int64_t j = 0, int64_t k = 0) {
  return *reinterpret_cast<T*>(address_of(x, (i * x.strides[0]) + (j * x.strides[1]) + (k * x.strides[2])));
}

/// These two give LAPACK's `info` for one matrix of the batch.
inline int64_t factor_by_cholesky(const shunt_kernel& kernel, int64_t index) {
  const int64_t order = kernel.inputs[0].shape[1];
  const auto l = [&](int64_t i, int64_t j) -> double& {
    return element_of<double>(kernel.outputs[0], index, i, j);
  };
  for (int64_t i = 0; i < order; ++i) {
    for (int64_t j = 0; j < order; ++j) {
      double rest = element_of<double>(kernel.inputs[0], index, i, j);
      for (int64_t k = 0; k < j && j <= i; ++k) rest -= l(i, k) * l(j, k);
      if (i == j && rest <= 0) return i + 1;
      l(i, j) = j > i ? 0 : (i == j ? std::sqrt(rest) : rest / l(j, j));
    }
  }
  return 0;
}

inline int64_t solve_by_elimination(const shunt_kernel& kernel, int64_t index) {
  const int64_t order = kernel.inputs[0].shape[1];
  const int64_t sides = kernel.inputs[1].shape[1];
  std::vector<std::vector<double>> rows(order);
  for (int64_t i = 0; i < order; ++i) {
    for (int64_t j = 0; j < order; ++j) rows[i].push_back(element_of<double>(kernel.inputs[0], index, i, j));
    for (int64_t j = 0; j < sides; ++j) rows[i].push_back(element_of<double>(kernel.inputs[1], index, j, i));
  }
  for (int64_t j = 0; j < order; ++j) {
    for (int64_t i = j + 1; i < order; ++i) {
      if (std::abs(rows[i][j]) > std::abs(rows[j][j])) std::swap(rows[i], rows[j]);
    }
    if (rows[j][j] == 0) return j + 1;
    for (int64_t i = j + 1; i < order; ++i) {
      const double factor = rows[i][j] / rows[j][j];
      for (int64_t k = j; k < order + sides; ++k) rows[i][k] -= factor * rows[j][k];
    }
  }
  for (int64_t j = 0; j < sides; ++j) {
    const auto x = [&](int64_t i) -> double& { return element_of<double>(kernel.outputs[0], index, j, i); };
    for (int64_t i = order - 1; i >= 0; --i) {
      double rest = rows[i][order + j];
      for (int64_t k = i + 1; k < order; ++k) rest -= rows[i][k] * x(k);
      x(i) = rest / rows[i][i];
    }
  }
  return 0;
}

inline void run_batch(const shunt_kernel& kernel) {
  auto& info = element_of<int64_t>(kernel.outputs[1], 0) = 0;
  for (int64_t index = 0; index < kernel.inputs[0].shape[0]; ++index) {
    if (const int64_t own =
            (kernel.input_count == 2 ? solve_by_elimination : factor_by_cholesky)(kernel, index))
      info = (index * kernel.inputs[0].shape[1]) + own;
  }
}

inline void run_offset(const shunt_kernel& kernel) {
  for (int64_t i = 0; i < kernel.inputs[0].shape[0]; ++i) {
    element_of<double>(kernel.outputs[0], i) =
        element_of<double>(kernel.inputs[0], i) + kernel.scalars[0].real;
  }
}

using Runner = void (*)(const shunt_kernel&);

/// Null for any other kernel.
inline Runner runner_for(const shunt_kernel& kernel) {
  if (kernel.outputs[0].dtype != SHUNT_FLOAT64) return nullptr;
  if (plugin::is_operation(kernel, "offset")) return run_offset;
  const bool is_batch = plugin::is_operation(kernel, SHUNT_OPERATION_SOLVE_BATCHED) ||
                        plugin::is_operation(kernel, SHUNT_OPERATION_CHOLESKY_BATCHED);
  return is_batch ? run_batch : nullptr;
}

inline std::span<const shunt_operation* const> own_operations() {
  static constexpr shunt_attribute amount{"amount", 1, 0, {.real = 0.5}};
  static constexpr shunt_operation offset{
      .size = sizeof(shunt_operation),
      .name = "offset",
      .input_count = 1,
      .output_count = 1,
      .attributes = &amount,
      .attribute_count = 1,
      .shape = [](const shunt_kernel* kernel, shunt_tensor* outputs, shunt_message*) -> shunt_status {
        outputs[0] = kernel->inputs[0];
        return SHUNT_OK;
      },
      .flops = [](const shunt_kernel* kernel) { return static_cast<double>(kernel->inputs[0].shape[0]); },
      .sample = [](int32_t variant, int64_t elements, shunt_tensor* inputs,
                   shunt_scalar* scalars) -> int32_t {
        inputs[0] = {.dtype = SHUNT_FLOAT64, .rank = 1, .shape = {elements}};
        scalars[0].real += variant;
        return variant < 2 ? 1 : 0;
      },
      .run_on_host = [](const shunt_kernel* kernel, shunt_message*) -> shunt_status {
        run_offset(*kernel);
        return SHUNT_OK;
      }};
  static constexpr const shunt_operation* all[]{&offset};
  return all;
}

}  // namespace shunt::test
