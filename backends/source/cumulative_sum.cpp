// The launches of kernels/cumulative_sum.cl.
#include <algorithm>
#include <kernel_texts.hpp>
#include <shunt/programs.hpp>

#include "backends/source/job.hpp"

namespace shunt::source {
namespace {

using plugin::parts_of;

constexpr int64_t threads = most_group_threads;
constexpr int64_t run = 8;
constexpr int64_t groups_for_each_unit = 8;
// Their sums are added one after the other, and rounding errors grow with their number.
constexpr int64_t most_tiles_in_span = 128;

std::string key_of(const shunt_kernel& kernel) { return {'c', static_cast<char>(kernel.inputs[0].dtype)}; }

// Integers wrap. Only -0 leaves every floating-point number as it is.
std::string source_of(const shunt_kernel& kernel) {
  const bool is_integer = kernel.inputs[0].dtype == SHUNT_INT64;
  return text::basics + define("T", is_integer ? "u64" : type_name(kernel.inputs[0].dtype)) +
         define("ZERO", is_integer ? "(T)0" : "(T)-0.0f") + define("GROUP_SIZE", std::to_string(threads)) +
         define("IS_REAL", is_integer ? "0" : "1") + define("RUN", std::to_string(run)) +
         text::cumulative_sum;
}

struct Place {
  Argument buffer;
  int64_t offset;
};

/// `x` gives the shape, the strides and the type.
void add_scan(Job& job, const LaunchLimits& limits, const shunt_tensor& x, const Place& from,
              const Place& to) {
  const int64_t outer = x.shape[0];
  const int64_t length = x.shape[1];
  const int64_t inner = x.shape[2];
  const int64_t columns = outer * inner;
  const int64_t lanes = std::min(threads / std::min<int64_t>(32, power_of_two_from(inner)),
                                 power_of_two_from(parts_of(length, run)));
  const int64_t column_groups = parts_of(columns, threads / lanes);
  const int64_t wanted_splits =
      std::max<int64_t>(1, limits.compute_units * groups_for_each_unit / column_groups);
  const int64_t span =
      lanes * run * std::min(most_tiles_in_span, parts_of(parts_of(length, lanes * run), wanted_splits));
  const int64_t splits = parts_of(length, span);

  const size_t element_bytes = shunt_dtype_bytes(x.dtype);
  const Place totals{Argument::scratch(), static_cast<int64_t>(job.scratch_bytes / element_bytes)};
  job.scratch_bytes += static_cast<size_t>(splits > 1 ? columns * splits : 1) * element_bytes;
  const auto add = [&](const Place& out, int64_t totals_only) {
    job.launches.push_back(
        {"scan",
         column_groups * splits,
         threads,
         {from.buffer, from.offset, x.strides[0], x.strides[1], out.buffer, out.offset, totals.buffer,
          totals.offset, columns, inner, length, span, splits, lanes, totals_only, Argument::scratch()}});
  };
  if (splits > 1) {
    add(totals, 1);
    add_scan(job, limits,
             {.dtype = x.dtype, .shape = {outer, splits, inner}, .strides = {splits * inner, inner, 1}},
             totals, totals);
  }
  add(to, 0);
}

Job job_for(const shunt_kernel& kernel, const LaunchLimits& limits) {
  const shunt_tensor& x = kernel.inputs[0];
  const shunt_tensor& out = kernel.outputs[0];
  const bool is_real = x.dtype != SHUNT_INT64;
  Job job{.scratch_bytes = pack_bytes};  // the findings come first
  if (is_real) job.launches.push_back({"begin_looking", 1, 1, {Argument::scratch()}});
  add_scan(job, limits, x, {x.buffer, x.offset}, {out.buffer, out.offset});
  if (!is_real) return job;
  const int64_t columns = x.shape[0] * x.shape[2];
  const int64_t groups = std::min(parts_of(columns, threads), limits.compute_units * groups_for_each_unit);
  job.launches.push_back({"add_in_order",
                          groups,
                          threads,
                          {x.buffer, x.offset, x.strides[0], x.strides[1], out.buffer, out.offset, columns,
                           x.shape[2], x.shape[1], groups * threads, Argument::scratch()}});
  return job;
}

}  // namespace

constinit const Generator cumulative_sum{[](const shunt_kernel&) { return true; }, key_of, source_of,
                                         job_for};

}  // namespace shunt::source
