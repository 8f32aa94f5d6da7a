#include "backends/source/fft_staging.hpp"

#include <kernel_texts.hpp>
#include <shunt/programs.hpp>
#include <shunt/routines.hpp>

namespace shunt::source {
namespace {

std::string key_of(const shunt_kernel& kernel) {
  return plugin::is_double(kernel.outputs[0].dtype) ? "~double" : "~float";
}
std::string source_of(const shunt_kernel& kernel) {
  return define("T", key_of(kernel).substr(1)) + text::fft_staging;
}

}  // namespace

const Generator fft_staging{nullptr, key_of, source_of, nullptr};

Launch staging_launch(const shunt_tensor& from, const shunt_tensor& to, int64_t group_threads,
                      bool has_real_ends) {
  const int64_t count = to.shape[0] * to.strides[0];
  Launch launch{"stage", plugin::parts_of(count, group_threads), group_threads};
  for (const shunt_tensor* tensor : {&from, &to}) {
    launch.arguments.insert(launch.arguments.end(),
                            {tensor->buffer, tensor->offset, tensor->shape[tensor->rank - 1],
                             int64_t{plugin::is_complex(tensor->dtype) ? 2 : 1}});
  }
  launch.arguments.insert(launch.arguments.end(), {count, int64_t{has_real_ends}});
  return launch;
}

}  // namespace shunt::source
