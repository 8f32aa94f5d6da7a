#include "backends/source/job.hpp"

#include <shunt/plugin_kit.hpp>
#include <shunt/programs.hpp>

namespace shunt::source {

const Generator* generator_for(const shunt_kernel& kernel) {
  if (kernel.program != nullptr) return &fused;
  if (plugin::is_operation(kernel, SHUNT_OPERATION_TOPK)) return &topk;
  if (plugin::is_operation(kernel, SHUNT_OPERATION_CUMULATIVE_SUM)) return &cumulative_sum;
  if (plugin::is_operation(kernel, SHUNT_OPERATION_SCATTER_ADD)) return &scatter_add;
  return plugin::is_operation(kernel, SHUNT_OPERATION_DECODE_ATTENTION) ? &decode_attention : nullptr;
}

LaunchLimits hinted(LaunchLimits limits, const shunt_kernel& kernel) {
  if (kernel.size < offsetof(shunt_kernel, cores)) return limits;
  if (kernel.program != nullptr && kernel.group_threads > 0) {
    limits.group_threads =
        std::min(limits.group_threads, std::max(kernel.group_threads, limits.subgroup_threads));
  }
  if (kernel.group_percent > 0)
    limits.compute_units = std::max<int64_t>(1, limits.compute_units * kernel.group_percent / 100);
  return limits;
}

bool uses_float64(const shunt_kernel& kernel) {
  if (kernel.program == nullptr) return kernel.outputs[0].dtype == SHUNT_FLOAT64;
  return std::ranges::any_of(plugin::steps_of(*kernel.program),
                             [](const shunt_step& step) { return step.dtype == SHUNT_FLOAT64; });
}

const char* type_name(shunt_dtype dtype) {
  switch (dtype) {
    case SHUNT_BOOL:
    case SHUNT_UINT8: return "u8";
    case SHUNT_INT8: return "i8";
    case SHUNT_INT16: return "i16";
    case SHUNT_INT32: return "i32";
    case SHUNT_INT64: return "i64";
    case SHUNT_FLOAT16:
    case SHUNT_BFLOAT16: return "u16";
    case SHUNT_FLOAT32: return "float";
    case SHUNT_FLOAT64: return "double";
    default: throw plugin::Failure(SHUNT_BAD_KERNEL, "unknown type " + std::to_string(dtype));
  }
}

std::string define(std::string_view name, std::string_view text) {
  std::string line = "#define " + std::string(name) + " ";
  for (const char each : text) line += each == '\n' ? " \\\n  " : std::string(1, each);
  return line + "\n";
}

}  // namespace shunt::source
