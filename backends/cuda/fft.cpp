#include "backends/cuda/fft.hpp"

#include <cufftXt.h>

#include <shunt/routines.hpp>

#include "backends/cuda/toolkit.hpp"

namespace shunt::cuda {
namespace {

struct Cufft {
  plugin::Library library = open_toolkit_library("cufft");
  SHUNT_IMPORT(library, cufftCreate);
  SHUNT_IMPORT(library, cufftDestroy);
  SHUNT_IMPORT(library, cufftSetAutoAllocation);
  SHUNT_IMPORT(library, cufftMakePlanMany64);
  SHUNT_IMPORT(library, cufftSetStream);
  SHUNT_IMPORT(library, cufftSetWorkArea);
  SHUNT_IMPORT(library, cufftXtExec);
};

const Cufft& cufft() {
  static const auto* const instance = new Cufft;
  return *instance;
}

// A plan that cannot be made says nothing against other sizes, or against the card.
void check(cufftResult result, shunt_status otherwise = SHUNT_FAILED) {
  if (result == CUFFT_SUCCESS) return;
  const bool is_only_this_call =
      result == CUFFT_ALLOC_FAILED || result == CUFFT_INVALID_VALUE || result == CUFFT_NOT_SUPPORTED;
  throw plugin::Failure(is_only_this_call ? SHUNT_OUT_OF_MEMORY : otherwise,
                        "cuFFT failed with status " + std::to_string(result));
}

std::byte* first_of(const shunt_tensor& tensor) {
  return reinterpret_cast<std::byte*>(tensor.buffer) +
         (static_cast<size_t>(tensor.offset) * shunt_dtype_bytes(tensor.dtype));
}

// cuFFT's result is undefined for an imaginary part that must be ignored. Those can be cleared only once the
// other axes have been transformed, which therefore is a pass of its own.
std::vector<Fft::Pass> passes_of(const shunt_kernel& kernel) {
  const char mode = kernel.modes[0];
  const shunt_tensor& whole = mode == 'R' ? kernel.inputs[0] : kernel.outputs[0];
  const bool is_wide = plugin::is_double(whole.dtype);
  const int complex = is_wide ? CUFFT_Z2Z : CUFFT_C2C;
  std::vector<long long> lengths(whole.shape + 1, whole.shape + whole.rank);
  if (mode == 'R') return {{is_wide ? CUFFT_D2Z : CUFFT_R2C, lengths, whole.shape[0]}};
  if (mode != 'C') return {{complex, lengths, whole.shape[0]}};
  const long long length = lengths.back();
  lengths.pop_back();
  const Fft::Pass rows{is_wide ? CUFFT_Z2D : CUFFT_C2R, {length}, whole.shape[0] * whole.strides[0] / length};
  if (lengths.empty()) return {rows};
  return {{complex, lengths, (length / 2) + 1, true}, rows};
}

void clear_imaginary_ends(CUstream stream, const shunt_tensor& half, const Fft::Pass& rows) {
  const size_t bytes = shunt_dtype_bytes(half.dtype);
  const auto row_bytes = static_cast<size_t>(half.shape[half.rank - 1]) * bytes;
  for (const size_t column : {size_t{0}, rows.lengths[0] % 2 == 0 ? row_bytes - bytes : 0}) {
    cuda::check(
        driver().cuMemsetD2D32Async(reinterpret_cast<CUdeviceptr>(first_of(half)) + column + (bytes / 2),
                                    row_bytes, 0, bytes / 8, static_cast<size_t>(rows.count), stream),
        "clear memory");
  }
}

}  // namespace

Fft::~Fft() {
  const Context::Scope current(context_);
  for (const Plan& plan : plans_) cufft().cufftDestroy(plan.handle);
}

const Fft::Plan& Fft::plan_for(const Pass& pass) {
  if (const auto found = std::ranges::find(plans_, pass, &Plan::pass); found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }
  // Each keeps tables on the card.
  constexpr size_t most_plans = 32;
  if (plans_.size() == most_plans) {
    cufft().cufftDestroy(plans_.back().handle);
    plans_.pop_back();
  }
  Plan plan{pass};
  check(cufft().cufftCreate(&plan.handle), SHUNT_OUT_OF_MEMORY);
  cufft().cufftSetAutoAllocation(plan.handle, 0);
  long long* lengths = plan.pass.lengths.data();
  long long* layout = pass.is_interleaved ? lengths : nullptr;
  const cufftResult result = cufft().cufftMakePlanMany64(
      plan.handle, static_cast<int>(pass.lengths.size()), lengths, layout, layout != nullptr ? pass.count : 1,
      1, layout, layout != nullptr ? pass.count : 1, 1, static_cast<cufftType>(pass.type), pass.count,
      &plan.scratch_bytes);
  if (result != CUFFT_SUCCESS) cufft().cufftDestroy(plan.handle);
  check(result, SHUNT_OUT_OF_MEMORY);
  return plans_.emplace_front(std::move(plan));
}

shunt_readiness Fft::prepare(const shunt_kernel& kernel, bool may_be_slow) {
  // Long enough for a launch to end, but not for the making of a plan.
  std::unique_lock lock(mutex_, std::chrono::milliseconds(1));
  if (!lock && !may_be_slow) return SHUNT_NOT_READY;
  if (!lock) lock.lock();
  for (const Pass& pass : passes_of(kernel)) {
    if (!may_be_slow && std::ranges::find(plans_, pass, &Plan::pass) == plans_.end()) return SHUNT_NOT_READY;
    plan_for(pass);
  }
  return SHUNT_READY;
}

void Fft::run(CUstream stream, const shunt_kernel& kernel, source::Scratch& scratch) {
  const char mode = kernel.modes[0];
  const shunt_tensor& from = mode == 'C' ? kernel.outputs[1] : kernel.inputs[0];
  const int direction = mode == 'F' || mode == 'R' ? CUFFT_FORWARD : CUFFT_INVERSE;
  const std::lock_guard lock(mutex_);
  for (const Pass& pass : passes_of(kernel)) {
    const Plan& plan = plan_for(pass);
    check(cufft().cufftSetStream(plan.handle, stream));
    if (plan.scratch_bytes > 0)
      check(cufft().cufftSetWorkArea(plan.handle, scratch.take(plan.scratch_bytes)));
    if (!pass.is_interleaved) {
      if (mode == 'C') clear_imaginary_ends(stream, from, pass);
      check(cufft().cufftXtExec(plan.handle, first_of(from), first_of(kernel.outputs[0]), direction));
      continue;
    }
    for (int64_t index = 0; index < from.shape[0]; ++index) {
      std::byte* each =
          first_of(from) + (static_cast<size_t>(index * from.strides[0]) * shunt_dtype_bytes(from.dtype));
      check(cufft().cufftXtExec(plan.handle, each, each, direction));
    }
  }
}

}  // namespace shunt::cuda
