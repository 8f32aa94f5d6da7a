#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <shunt/plugin_kit.hpp>
#include <thread>

namespace shunt::source {

/// BLAS libraries load or compile their kernels in the first product of each type. This gets that done by
/// running a product whose result nobody reads.
class GemmWarmUp {
 public:
  shunt_readiness prepare(plugin::Device& device, shunt_dtype dtype, bool may_be_slow) {
    std::atomic<bool>& warm = warm_[dtype == SHUNT_FLOAT64 ? 1 : 0];
    if (warm) return SHUNT_READY;
    if (!may_be_slow) return SHUNT_NOT_READY;
    const std::lock_guard lock(mutex_);
    if (!warm) multiply(device, dtype);
    warm = true;
    return SHUNT_READY;
  }

 private:
  static void multiply(plugin::Device& device, shunt_dtype dtype) {
    constexpr int64_t side = 256;
    const auto release = [&](shunt_buffer* buffer) { device.release(buffer); };
    const std::unique_ptr<shunt_buffer, decltype(release)> memory(
        device.allocate(2 * side * side * sizeof(double)), release);
    const shunt_tensor input{memory.get(), 0, dtype, 2, {side, side}, {side, 1}};
    const std::array inputs{input, input};
    shunt_tensor output = input;
    output.offset = side * side;
    const std::array<shunt_scalar, 2> scalars{{{.real = 1}, {.real = 0}}};

    const std::unique_ptr<plugin::Queue> queue = device.create_queue();
    const std::unique_ptr<plugin::Event> event = device.create_event();
    queue->launch({sizeof(shunt_kernel), SHUNT_OPERATION_GEMM, inputs.data(), &output, scalars.data(), 2, 1,
                   2, nullptr});
    queue->record(*event);
    while (!event->done()) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  std::mutex mutex_;
  std::array<std::atomic<bool>, 2> warm_{};
};

}  // namespace shunt::source
