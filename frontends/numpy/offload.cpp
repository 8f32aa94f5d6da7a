// The functions that can gain from a device even if their arrays come from the host and go back there.
#include "frontends/numpy/offload.hpp"

#include <fmt/core.h>

#include <shunt/elementwise.hpp>
#include <shunt/error.hpp>
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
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

}  // namespace

bool may_have_a_device() try {
  Runtime& runtime = Runtime::instance();
  const std::shared_ptr<const Options> options = runtime.options();
  return runtime.calibrator().has_gaps(*options) ||
         !std::ranges::all_of(usable_devices(runtime.inventory(), *options), &Device::on_host);
} catch (const std::exception&) {
  return false;
}

bool offload(const Request& request, CoreLimit cores) try {
  const Runtime::Offer offer(request.row, {cores, request.host_seconds});
  const CopyThreads::Limit limit(cores.most);
  std::vector<Array> inputs;
  for (const StridedMemory& input : request.inputs) inputs.push_back(borrow_strided(input));
  Array result = astype(lower(request.formula, inputs).result, request.output.dtype);
  inputs.clear();
  copy_to_strided(std::move(result), request.output);
  // Libraries differ in where NaN and infinity spread to, and the original warns of them.
  return !has_non_finite(request.output);
} catch (const Runtime::Offer::Declined&) {
  return false;
} catch (const std::exception& failure) {
  log_line(LogLevel::info, fmt::format("{} was left to the host: {}", request.row, failure.what()));
  return false;
}

}  // namespace shunt::numpy
