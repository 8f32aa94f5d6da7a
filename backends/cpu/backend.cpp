#include <shunt/plugin_kit.hpp>

#include "backends/cpu/array_operations.hpp"
#include "backends/cpu/fused.hpp"
#include "backends/cpu/host.hpp"
#include "backends/cpu/host_facts.hpp"
#include "backends/cpu/large_stack.hpp"
#include "backends/cpu/openblas.hpp"
#include "backends/cpu/routines.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

using Runner = void (*)(const shunt_kernel& kernel);

/// Null for an operation that needs OpenBLAS, or that this backend does not have.
Runner own_runner_for(const shunt_kernel& kernel) {
  if (kernel.program != nullptr) return run_fused;
  if (plugin::is_operation(kernel, SHUNT_OPERATION_TOPK)) return run_topk;
  if (plugin::is_operation(kernel, SHUNT_OPERATION_CUMULATIVE_SUM)) return run_cumulative_sum;
  if (plugin::is_operation(kernel, SHUNT_OPERATION_SCATTER_ADD)) return run_scatter_add;
  if (plugin::is_operation(kernel, SHUNT_OPERATION_FFT)) return run_fft;
  if (plugin::is_operation(kernel, SHUNT_OPERATION_CSR_PRODUCT)) return run_csr_product;
  return plugin::is_operation(kernel, SHUNT_OPERATION_DECODE_ATTENTION) ? run_decode_attention : nullptr;
}

class CpuDevice : public plugin::HostDevice {
 public:
  bool supports(const shunt_kernel& kernel) override {
    if (plugin::is_batched_product(kernel)) return plugin::every_matrix(kernel, plugin::has_int32_sizes);
    return own_runner_for(kernel) != nullptr || has_routine(kernel);
  }

  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow) override {
    if (own_runner_for(kernel) != nullptr || openblas_is_loaded()) return SHUNT_READY;
    if (!may_be_slow) return SHUNT_NOT_READY;
    load_openblas();
    return SHUNT_READY;
  }

  void run(const shunt_kernel& kernel) override {
    if (const Runner own = own_runner_for(kernel))
      return kernel.cores > 0 ? run_on_cores(kernel.cores, [&] { own(kernel); }) : own(kernel);
    if (!supports(kernel))
      throw plugin::Failure(SHUNT_BAD_KERNEL, std::string("it does not support this ") + kernel.operation);
    // OpenBLAS keeps its threads' jobs on the stack, in frames that reach past a guard page. In LU, each
    // level of the recursion has one of over half a mebibyte.
    const size_t stack_bytes = plugin::Level3::includes(kernel) || plugin::is_batched_product(kernel)
                                   ? size_t{1} << 20
                                   : size_t{7} << 20;
    const auto run_it = plugin::is_batched_product(kernel) ? run_gemm_batched : run_routine;
    const OpenBlasThreads threads(kernel.cores);
    run_with_stack(stack_bytes, [&] { run_it(kernel); });
  }
};

class CpuBackend : public plugin::Backend {
 public:
  int32_t program_version() override { return 3; }
  std::string fingerprint() override { return host_fingerprint(); }
  int count_devices() override { return 1; }
  void describe(int /*index*/, shunt_device_info& info) override { describe_host(info); }
  std::unique_ptr<plugin::Device> open(int /*index*/) override { return std::make_unique<CpuDevice>(); }
};

}  // namespace
}  // namespace shunt::cpu

// This backend is linked in, so its entry has a name of its own.
extern "C" const shunt_plugin* shunt_cpu_entry(const shunt_host* host) {
  if (host != nullptr) shunt::cpu::set_host(*host);
  return shunt::plugin::table_for<shunt::cpu::CpuBackend>(host, "cpu", SHUNT_VERSION);
}
