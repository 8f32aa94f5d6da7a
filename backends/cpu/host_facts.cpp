#include "backends/cpu/host_facts.hpp"

#include <oneapi/tbb/version.h>
#include <sys/utsname.h>

#include <shunt/plugin_kit.hpp>

#include "backends/cpu/dispatch.hpp"
#include "backends/cpu/host.hpp"
#include "backends/cpu/openblas.hpp"

namespace shunt::cpu {
namespace {

std::string architecture() {
  utsname system{};
  uname(&system);
  return system.machine;
}

// Every program that loads the runtime asks. hwloc takes milliseconds to load, and this tens of microseconds.
std::string model_name() {
  std::ifstream file("/proc/cpuinfo");
  std::string part;
  // The blank line ends the first core. Reading all of them is slow on a large machine.
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    if (line.starts_with("model name")) return line.substr(colon + 2);
    if (line.starts_with("CPU part")) part = " " + line.substr(colon + 2);
  }
  return architecture() + part;
}

}  // namespace

void describe_host(shunt_device_info& info) {
  plugin::write_text(info.name, model_name());
  plugin::write_text(info.driver, std::string("oneTBB ") + TBB_runtime_version() + ", OpenBLAS");
  plugin::write_text(info.capability, architecture() + " " + widest_instruction_set().name);
  info.memory_bytes = host_memory_bytes();
  info.compute_units = static_cast<uint32_t>(host_cores());
  info.flags = SHUNT_DEVICE_FLOAT64 | SHUNT_DEVICE_FLOAT16 | SHUNT_DEVICE_BFLOAT16 | SHUNT_DEVICE_IS_HOST_CPU;
}

std::string host_fingerprint() {
  std::string text = model_name() + "\n" + std::to_string(host_cores()) + " cores\n" +
                     widest_instruction_set().name + "\n" + plugin::library_line(openblas_library);
  for (const char* variable :
       {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_CORETYPE"}) {
    text += plugin::setting_line(variable);
  }
  return text;
}

}  // namespace shunt::cpu
