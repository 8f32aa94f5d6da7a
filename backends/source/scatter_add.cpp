// The launches of kernels/scatter_add.cl.
#include <kernel_texts.hpp>
#include <shunt/programs.hpp>

#include "backends/source/job.hpp"
#include "backends/source/step_printer.hpp"

namespace shunt::source {
namespace {

constexpr int64_t most_to_copy = 4096;

std::string key_of(const shunt_kernel& kernel) { return {'s', static_cast<char>(kernel.outputs[0].dtype)}; }

// Integers wrap. Only -0 leaves every floating-point number as it is.
std::string source_of(const shunt_kernel& kernel) {
  const shunt_dtype dtype = kernel.outputs[0].dtype;
  // Terms that add up to less than this are lost beside the largest number, so they make nothing overflow.
  const std::string harmless = define("HARMLESS", dtype == SHUNT_FLOAT64 ? "0x1p969" : "0x1p102f");
  return (is_real(dtype) ? harmless : "") + define("MOST_THREADS", std::to_string(most_group_threads)) +
         define("T", expand(is_real(dtype) ? "$T" : "$U", dtype)) +
         define("WORD_BITS", std::to_string(8 * shunt_dtype_bytes(dtype))) +
         define("ZERO", is_real(dtype) ? "(T)-0.0f" : "0") +
         define("MOST_TO_COPY", std::to_string(most_to_copy)) + text::scatter_add;
}

Job job_for(const shunt_kernel& kernel, const LaunchLimits& limits) {
  const shunt_tensor& indices = kernel.inputs[0];
  const shunt_tensor& values = kernel.inputs[1];
  const shunt_tensor& x = kernel.outputs[0];
  const int64_t additions = values.shape[0] * values.shape[1] * values.shape[2];
  const int64_t size = x.shape[0] * x.shape[1] * x.shape[2];
  const bool copies = size <= most_to_copy && additions >= 16 * std::max(size, most_group_threads);
  const int64_t groups =
      std::min(limits.compute_units * (copies ? 6 : 32),
               plugin::parts_of(additions, std::max(most_group_threads, copies ? 4 * size : 0)));
  const std::vector<Argument> arguments{indices.buffer,
                                        indices.offset,
                                        values.buffer,
                                        values.offset,
                                        values.strides[0],
                                        values.strides[1],
                                        x.buffer,
                                        x.offset,
                                        x.shape[0],
                                        values.shape[1],
                                        x.shape[1],
                                        x.shape[2],
                                        groups * most_group_threads,
                                        Argument::scratch()};
  Job job{.scratch_bytes = sizeof(int32_t)};
  if (is_real(x.dtype)) {
    job.launches = {{"begin_looking", 1, 1, arguments},
                    {"look_for_huge_terms", groups, most_group_threads, arguments},
                    {"add_in_order", 1, most_group_threads, arguments}};
  }
  job.launches.push_back(
      {copies ? "add_through_copies" : "add_directly", groups, most_group_threads, arguments});
  return job;
}

}  // namespace

constinit const Generator scatter_add{[](const shunt_kernel&) { return true; }, key_of, source_of, job_for};

}  // namespace shunt::source
