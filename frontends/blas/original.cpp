#include "frontends/blas/original.hpp"

#include <cfenv>
#include <shunt/plugin_kit.hpp>
#include <utility>

namespace shunt::blas {
namespace {

thread_local int raised_exceptions = 0;
/// Tells the backend which routine the device that this thread is opening stands for.
thread_local const Original* being_opened = nullptr;

class OriginalDevice : public plugin::HostDevice {
 public:
  explicit OriginalDevice(const Original& original) : original_(original) {}

  bool supports(const shunt_kernel& kernel) override {
    return plugin::is_operation(kernel, SHUNT_OPERATION_GEMM);
  }

  void run(const shunt_kernel& kernel) override {
    const plugin::Gemm g(kernel);
    const auto data = [&](const plugin::Gemm::Matrix& matrix) -> void* {
      if (g.dtype == SHUNT_FLOAT32) return matrix.data<float>();
      return matrix.data<double>();
    };
    std::feclearexcept(FE_ALL_EXCEPT);
    original_.run(original_, {g.dtype,
                              g.m,
                              g.n,
                              g.k,
                              g.alpha,
                              g.beta,
                              {data(g.a), g.a.leading, g.a.transposed},
                              {data(g.b), g.b.leading, g.b.transposed},
                              data(g.c),
                              g.c.leading});
    raised_exceptions |= std::fetestexcept(FE_ALL_EXCEPT);
  }

 private:
  const Original& original_;
};

class OriginalBackend : public plugin::Backend {
 public:
  std::string fingerprint() override { return ""; }
  int count_devices() override { return 1; }
  void describe(int /*index*/, shunt_device_info& info) override {
    plugin::write_text(info.name, "the program's BLAS");
  }
  std::unique_ptr<plugin::Device> open(int /*index*/) override {
    return std::make_unique<OriginalDevice>(*being_opened);
  }
};

}  // namespace

std::unique_ptr<Device> make_original_device(const Original& original) {
  const Plugin plugin(plugin::table_for<OriginalBackend>(nullptr, "original", SHUNT_VERSION));
  auto device = std::make_unique<Device>(plugin, 0, plugin.name(), Device::Memory::host);
  being_opened = &original;
  device->start(0);
  device->set_profile(std::make_shared<DeviceProfile>());
  return device;
}

int take_raised_exceptions() { return std::exchange(raised_exceptions, 0); }

}  // namespace shunt::blas
