#include "backends/opencl/fft.hpp"

#include <clocale>
#include <shunt/routines.hpp>

// VkFFT would change the whole program's locale while it prints its kernels.
#define setlocale(category, name) (static_cast<char*>(nullptr))
#define VKFFT_BACKEND 3
#include <vkFFT.h>
#undef setlocale

namespace shunt::opencl {
namespace {

bool is_inverse(const shunt_kernel& kernel) { return kernel.modes[0] == 'B' || kernel.modes[0] == 'C'; }

std::vector<int64_t> key_of_plan(const shunt_kernel& kernel) {
  const shunt_tensor whole = Fft::whole_of(kernel);
  std::vector<int64_t> key(whole.shape, whole.shape + whole.rank);
  key.insert(key.end(), {whole.dtype, is_inverse(kernel) ? 1 : 0});
  return key;
}

void check_vkfft(VkFFTResult result, shunt_status status) {
  if (result != VKFFT_SUCCESS)
    throw plugin::Failure(status, "VkFFT failed with status " + std::to_string(result));
}

}  // namespace

struct Fft::Plan {
  Plan(const shunt_kernel& kernel, cl_context* context, cl_device_id* device) : key(key_of_plan(kernel)) {
    const shunt_tensor whole = whole_of(kernel);
    bytes = static_cast<uint64_t>(whole.shape[0] * whole.strides[0]) * shunt_dtype_bytes(whole.dtype);
    VkFFTConfiguration configuration{};
    configuration.FFTdim = static_cast<uint64_t>(whole.rank - 1);
    std::reverse_copy(whole.shape + 1, whole.shape + whole.rank, configuration.size);
    configuration.numberBatches = static_cast<uint64_t>(whole.shape[0]);
    configuration.doublePrecision = plugin::is_double(whole.dtype) ? 1 : 0;
    configuration.useLUT = 1;  // a device's own sines are less accurate
    (is_inverse(kernel) ? configuration.makeInversePlanOnly : configuration.makeForwardPlanOnly) = 1;
    configuration.context = context;
    configuration.device = device;
    configuration.bufferSize = &bytes;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    const locale_t before = uselocale(plain);
    const VkFFTResult result = initializeVkFFT(&application, configuration);
    uselocale(before);
    freelocale(plain);
    // A plan that cannot be made says nothing against other sizes, or against the device.
    check_vkfft(result, SHUNT_OUT_OF_MEMORY);
  }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() { deleteVkFFT(&application); }

  std::vector<int64_t> key;
  uint64_t bytes;
  VkFFTApplication application{};
  cl_mem buffer = nullptr;
  Owned<cl_event> latest_use;
};

Fft::Fft(cl_context context, cl_device_id device) : context_(context), device_(device) {}
Fft::~Fft() = default;

shunt_tensor Fft::whole_of(const shunt_kernel& kernel) {
  shunt_tensor whole = kernel.modes[0] == 'R' ? kernel.inputs[0] : kernel.outputs[0];
  whole.buffer = nullptr;
  whole.offset = 0;
  whole.dtype = plugin::is_double(whole.dtype) ? SHUNT_COMPLEX128 : SHUNT_COMPLEX64;
  return whole;
}

// Its kernels index with 32 bits, and a length with a large prime factor is padded to up to four times its
// size.
bool Fft::supports(const shunt_kernel& kernel) {
  const shunt_tensor whole = whole_of(kernel);
  return whole.shape[0] * whole.strides[0] <= INT32_MAX / 8 &&
         *std::min_element(whole.shape + 1, whole.shape + whole.rank) > 1;
}

Fft::Plan* Fft::plan_for(const shunt_kernel& kernel, bool may_make_it) {
  if (const auto found = std::ranges::find(plans_, key_of_plan(kernel), &Plan::key); found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return &plans_.front();
  }
  if (!may_make_it) return nullptr;
  // Each may hold as much scratch memory as its array has.
  constexpr size_t most_plans = 8;
  if (plans_.size() == most_plans) plans_.pop_back();
  return &plans_.emplace_front(kernel, &context_, &device_);
}

shunt_readiness Fft::prepare(const shunt_kernel& kernel, bool may_be_slow) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock && may_be_slow) lock.lock();
  return lock && plan_for(kernel, may_be_slow) != nullptr ? SHUNT_READY : SHUNT_NOT_READY;
}

void Fft::run(cl_command_queue queue, const shunt_kernel& kernel, cl_mem whole) {
  const std::lock_guard lock(mutex_);
  Plan& plan = *plan_for(kernel, true);
  // Another queue may still be using its scratch memory.
  if (cl_event earlier = plan.latest_use.get())
    check(clEnqueueBarrierWithWaitList(queue, 1, &earlier, nullptr), "wait for an event");
  plan.buffer = whole;
  VkFFTLaunchParams parameters{};
  parameters.commandQueue = &queue;
  parameters.buffer = &plan.buffer;
  check_vkfft(VkFFTAppend(&plan.application, is_inverse(kernel) ? 1 : -1, &parameters), SHUNT_FAILED);
  cl_event marker = nullptr;
  check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker), "record an event");
  plan.latest_use.reset(marker);
  check(clFlush(queue), "start a queue");
}

}  // namespace shunt::opencl
