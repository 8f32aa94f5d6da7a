#include <shunt/plugin_kit.hpp>

#include "backends/cpu/fused.hpp"
#include "backends/cpu/host_facts.hpp"
#include "backends/cpu/openblas.hpp"
#include "backends/cpu/routines.hpp"

namespace shunt::cpu {
namespace {

class CpuDevice : public plugin::HostDevice {
 public:
  bool supports(const shunt_kernel& kernel) override {
    return plugin::is_operation(kernel, SHUNT_OPERATION_FUSED) || has_routine(kernel);
  }

  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) override {
    if (kernel.program != nullptr || openblas_is_loaded()) return SHUNT_READY;
    if (!may_be_slow) return SHUNT_NOT_READY;
    load_openblas();
    return SHUNT_READY;
  }

  void run(const shunt_kernel& kernel) override {
    if (kernel.program != nullptr) {
      run_fused(kernel);
    } else {
      run_routine(kernel);
    }
  }
};

class CpuBackend : public plugin::Backend {
 public:
  std::string fingerprint() override { return host_fingerprint(); }
  int count_devices() override { return 1; }
  void describe(int /*index*/, shunt_device_info& info) override { describe_host(info); }
  std::unique_ptr<plugin::Device> open(int /*index*/) override { return std::make_unique<CpuDevice>(); }
};

}  // namespace
}  // namespace shunt::cpu

// This backend is linked in, so its entry has a name of its own.
extern "C" const shunt_plugin* shunt_cpu_entry(const shunt_host* host) {
  return shunt::plugin::table_for<shunt::cpu::CpuBackend>(host, "cpu", SHUNT_VERSION);
}
