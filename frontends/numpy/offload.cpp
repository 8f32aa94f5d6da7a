// The functions that can gain from a device even if their arrays come from the host and go back there.
#include "frontends/numpy/offload.hpp"

#include <fmt/core.h>

#include <cmath>
#include <ranges>
#include <shunt/shunt.hpp>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/views.hpp"
#include "frontends/numpy/formulas.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/memory/copy_threads.hpp"

namespace shunt::numpy {
namespace {

/// The output has no gaps.
bool has_non_finite(const StridedMemory& output) {
  const size_t bytes = static_cast<size_t>(element_count(output.shape)) * bytes_of(output.dtype);
  auto* data = static_cast<std::byte*>(output.data);
  CopyThreads& threads = CopyThreads::instance();
  const CopyThreads::JobPtr job = threads.start_screening({data, bytes, data, bytes, bytes, 1},
                                                          bytes_of(real_type_of(output.dtype)), false);
  threads.finish(job);
  return job->has_found_non_finite();
}

LoweredFormula lowered_from(const Request& request) {
  std::vector<Array> inputs;
  inputs.reserve(request.inputs.size());
  for (const StridedMemory& input : request.inputs) inputs.push_back(borrow_strided(input));
  LoweredFormula lowered = lower(request.formula, inputs);
  lowered.result = astype(lowered.result, request.output.dtype);
  return lowered;
}

// Doubts show in the result itself, as NaN or as the index -1 everywhere. So one evaluation can write it
// straight into the output.
Array with_doubts_shown(LoweredFormula lowered) {
  auto& [result, doubts] = lowered;
  if (!doubts) return std::move(result);
  return is_inexact(result.dtype()) ? where(any(*doubts), NAN, result) : where(any(*doubts), -1, result);
}

bool shows_doubts(const StridedMemory& output) {
  if (output.dtype == int64) return *static_cast<const int64_t*>(output.data) == -1;
  return output.dtype == float32 ? std::isnan(*static_cast<const float*>(output.data))
                                 : std::isnan(*static_cast<const double*>(output.data));
}

}  // namespace

bool may_have_a_device() try {
  Runtime& runtime = Runtime::instance();
  const std::shared_ptr<const Options> options = runtime.options();
  return runtime.calibrator().has_gaps(*options) ||
         !std::ranges::all_of(usable_devices(runtime.inventory(), *options), &Device::on_host);
} catch (const std::exception&) {
  return false;
}

Offloaded offload(const Request& request, CoreLimit cores) try {
  const auto size_of = [](const StridedMemory& input) { return element_count(input.shape); };
  // Of a sparse matrix's indices and values, the values come later.
  const DType type = std::ranges::max(request.inputs | std::views::reverse, {}, size_of).dtype;
  const Runtime::Offer offer(request.row, {cores, request.host_seconds, request.equal_calls}, name_of(type));
  const CopyThreads::Limit limit(cores.most);
  LoweredFormula lowered = lowered_from(request);
  const bool may_have_doubts = lowered.doubts.has_value();
  Array result = with_doubts_shown(std::move(lowered));
  copy_to_strided(std::move(result), request.output);
  // Libraries differ in where NaN and infinity spread to, and the original warns of them.
  const bool is_of_no_use = may_have_doubts
                                ? shows_doubts(request.output)
                                : is_inexact(request.output.dtype) && has_non_finite(request.output);
  return is_of_no_use ? Offloaded::in_vain : Offloaded::yes;
} catch (const Runtime::Offer::Declined&) {
  return Offloaded::no;
} catch (const std::exception& failure) {
  log_line(LogLevel::info, fmt::format("{} was left to the host: {}", request.row, failure.what()));
  return Offloaded::no;
}

bool predicts() try {
  // In a forked child, asking for the runtime would set one up.
  static const bool was_asked_to = std::getenv(what_if_variable) != nullptr;
  return was_asked_to && Runtime::instance().what_if() != nullptr;
} catch (const std::exception&) {
  return false;
}

std::shared_ptr<void> predict_arrays(const char* row, bool results_to_host, int calls_ahead,
                                     FunctionRef<std::vector<Array>()> lower) try {
  if (WhatIf::HostWork::is_on_this_thread()) return nullptr;
  auto work = std::make_shared<WhatIf::HostWork>(calls_ahead);
  // The host takes no time by these terms, so lowering that needs a value computed is declined.
  const Runtime::Offer offer(row, {.host_seconds = 1e-9});
  const std::vector<Array> results = lower();
  std::vector<NodePtr> roots;
  roots.reserve(results.size());
  for (const Array& result : results) roots.push_back(table_of(unwrap(result)).first);
  Runtime::instance().arrays().predict(roots, results_to_host, *work);
  return work;
} catch (const Runtime::Offer::Declined&) {
  return nullptr;
} catch (const std::exception& failure) {
  log_line(LogLevel::info, fmt::format("{} was not predicted: {}", row, failure.what()));
  return nullptr;
}

std::shared_ptr<void> predict_call(const Request& request) {
  return predict_arrays(request.row, true, 0, [&] { return std::vector{lowered_from(request).result}; });
}

}  // namespace shunt::numpy
