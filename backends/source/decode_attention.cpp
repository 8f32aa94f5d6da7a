// The launches of kernels/decode_attention.cl.
#include <algorithm>
#include <kernel_texts.hpp>
#include <shunt/programs.hpp>

#include "backends/source/job.hpp"

namespace shunt::source {
namespace {

using plugin::Attention;
using plugin::parts_of;

constexpr int64_t threads = 128;
constexpr int64_t heads_in_group = 8;
constexpr int64_t columns_in_finish = 8;
// As many as have room for their registers at once.
constexpr int64_t groups_for_each_unit = 4;
// A shorter split would write more than a quarter as much as it reads. A longer one would lose accuracy.
constexpr int64_t fewest_rows_in_split = 32;
constexpr int64_t most_rows_in_split = 4096;

int64_t columns_of(const shunt_kernel& kernel) { return parts_of(Attention(kernel).width, threads); }

std::string key_of(const shunt_kernel& kernel) {
  return {'a', static_cast<char>(Attention(kernel).window.dtype), static_cast<char>(columns_of(kernel))};
}

std::string source_of(const shunt_kernel& kernel) {
  const shunt_dtype dtype = Attention(kernel).window.dtype;
  const char* widen = dtype == SHUNT_FLOAT16 ? "FROM_HALF(x)" : "from_bfloat16(x)";
  return text::basics + define("CACHE", type_name(dtype)) +
         define("WIDEN(x)", plugin::is_short(dtype) ? widen : "x") +
         define("GROUP_SIZE", std::to_string(threads)) +
         define("GROUPS_AT_ONCE", std::to_string(groups_for_each_unit)) +
         define("HEADS", std::to_string(heads_in_group)) +
         define("COLUMNS", std::to_string(columns_of(kernel))) +
         define("FINISH_SIZE", std::to_string(most_group_threads)) +
         define("ACROSS", std::to_string(columns_in_finish)) + text::decode_attention;
}

Job job_for(const shunt_kernel& kernel, const LaunchLimits& limits) {
  const Attention a(kernel);
  const auto longest = [](const Attention::Span& span, const shunt_tensor& cache) {
    return span.each != nullptr ? cache.shape[1] : span.all;
  };
  const int64_t rows = longest(a.window_length, a.window) + longest(a.compressed_length, a.compressed);
  const int64_t groups = a.sequences * parts_of(a.heads, heads_in_group);
  const int64_t splits =
      std::max({int64_t{1}, parts_of(rows, most_rows_in_split),
                std::min(limits.compute_units * groups_for_each_unit / groups, rows / fewest_rows_in_split)});

  // q's buffer stands in for one that is absent.
  std::vector<Argument> arguments;
  for (const shunt_tensor* tensor : {&a.q, &a.window, &a.compressed}) {
    arguments.insert(arguments.end(),
                     {tensor->buffer, tensor->offset, tensor->strides[0], tensor->strides[1]});
  }
  const shunt_tensor& mask = a.mask != nullptr ? *a.mask : a.q;
  arguments.insert(arguments.end(),
                   {mask.buffer, mask.offset, mask.strides[0], int64_t{a.mask != nullptr ? 1 : 0}});
  for (const auto& [each, all] : {a.start, a.window_length, a.compressed_length}) {
    const bool is_array = each != nullptr;
    arguments.insert(arguments.end(), {is_array ? each->buffer : a.q.buffer, is_array ? each->offset : all,
                                       int64_t{is_array ? 1 : 0}});
  }
  const Argument partials = Argument::scratch();
  arguments.insert(arguments.end(),
                   {a.window.shape[1], a.compressed.shape[1], a.heads, a.width, splits, partials});

  Job job{.scratch_bytes =
              static_cast<size_t>(a.sequences * a.heads * splits * (a.width + 2)) * sizeof(float)};
  job.launches.push_back({"attend", groups * splits, threads, std::move(arguments)});
  job.launches.push_back({"finish",
                          a.sequences * a.heads * parts_of(a.width, columns_in_finish),
                          most_group_threads,
                          {a.sinks.buffer, a.sinks.offset, a.sinks.strides[0], a.out.buffer, a.out.offset,
                           a.heads, a.width, splits, partials}});
  return job;
}

}  // namespace

constinit const Generator decode_attention{[](const shunt_kernel&) { return true; }, key_of, source_of,
                                           job_for};

}  // namespace shunt::source
