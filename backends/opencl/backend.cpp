#include <array>
#include <cstdio>
#include <mutex>

#include "backends/opencl/device.hpp"
#include "backends/opencl/fingerprint.hpp"

namespace shunt::opencl {
namespace {

std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    throw plugin::Failure(SHUNT_FAILED, "no OpenCL driver would start. `clinfo` may say why.");
  }
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "list the platforms");
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    devices.resize(devices.size() + count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &devices[devices.size() - count], nullptr),
          "list the devices");
  }
  return devices;
}

void write_pci_address(cl_device_id device, shunt_device_info& info) {
  // Older headers lack these constants.
  constexpr cl_device_info pci_bus_info_khr = 0x410F;
  constexpr cl_device_info pci_bus_id_nv = 0x4008;
  constexpr cl_device_info pci_slot_id_nv = 0x4009;
  constexpr cl_device_info pci_domain_id_nv = 0x400A;
  std::array<cl_uint, 4> address{};  // domain, bus, device, function
  if (has_extension(device, "cl_khr_pci_bus_info")) {
    address = property_of<decltype(address)>(device, pci_bus_info_khr);
  } else if (has_extension(device, "cl_nv_device_attribute_query")) {
    address = {property_of<cl_uint>(device, pci_domain_id_nv), property_of<cl_uint>(device, pci_bus_id_nv),
               property_of<cl_uint>(device, pci_slot_id_nv) >> 3};
  } else {
    return;
  }
  std::snprintf(info.address, sizeof info.address, "%04x:%02x:%02x", address[0], address[1], address[2]);
}

class OpenClBackend : public plugin::Backend {
 public:
  explicit OpenClBackend(const shunt_host& host) : host_(host) {}

  int32_t program_version() override { return 3; }
  std::string fingerprint() override { return installed_drivers(); }

  int count_devices() override {
    const std::lock_guard lock(mutex_);
    if (devices_.empty()) devices_ = all_devices();
    return static_cast<int>(devices_.size());
  }

  void describe(int index, shunt_device_info& info) override {
    cl_device_id device = devices_.at(static_cast<size_t>(index));
    plugin::write_text(info.name, text_of(device, CL_DEVICE_NAME));
    plugin::write_text(info.driver, text_of(device, CL_DRIVER_VERSION));
    // "OpenCL 3.0", without the vendor's words after it.
    const std::string version = text_of(device, CL_DEVICE_VERSION);
    plugin::write_text(info.capability, version.substr(0, version.find(' ', version.find(' ') + 1)));
    write_pci_address(device, info);
    info.memory_bytes = property_of<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE);
    info.compute_units = property_of<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
    info.flags = SHUNT_DEVICE_PORTABLE_API;
    if (has_float64(device)) info.flags |= SHUNT_DEVICE_FLOAT64;
    if (has_extension(device, "cl_khr_fp16")) info.flags |= SHUNT_DEVICE_FLOAT16;
    if ((property_of<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0) {
      info.flags |= SHUNT_DEVICE_IS_HOST_CPU;
    }
  }

  std::unique_ptr<plugin::Device> open(int index) override {
    return open_device(host_, devices_.at(static_cast<size_t>(index)));
  }

 private:
  const shunt_host& host_;
  std::mutex mutex_;
  std::vector<cl_device_id> devices_;
};

}  // namespace
}  // namespace shunt::opencl

const shunt_plugin* shunt_plugin_entry(const shunt_host* host) {
  return shunt::plugin::table_for<shunt::opencl::OpenClBackend>(host, "opencl", SHUNT_VERSION);
}
