#include "backends/opencl/fingerprint.hpp"

#include <filesystem>
#include <set>
#include <shunt/plugin_kit.hpp>

#include "backends/opencl/blas.hpp"

namespace shunt::opencl {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> entries_of(const fs::path& folder) {
  std::set<fs::path> entries;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) entries.insert(entry.path());
  return entries;
}

// An `.icd` file names a library.
std::string driver_line(const fs::path& file) {
  std::string name = plugin::contents_of(file);
  name.erase(name.find_last_not_of(" \r\n") + 1);
  return plugin::library_line(name);
}

std::string driver_lines() {
  std::string text = plugin::setting_line("OCL_ICD_VENDORS") + plugin::setting_line("OCL_ICD_FILENAMES");
  for (const char* folder : {std::getenv("OCL_ICD_VENDORS"), std::getenv("OPENCL_VENDOR_PATH")}) {
    if (folder == nullptr) continue;
    for (const fs::path& file : entries_of(folder)) text += driver_line(file);
  }
  for (const fs::path& file : entries_of("/etc/OpenCL/vendors")) text += driver_line(file);
  return text;
}

// hwloc takes some 20 ms to list PCI devices, and does not know their drivers' versions.
std::string accelerator_lines() {
  std::string text;
  for (const fs::path& device : entries_of("/sys/bus/pci/devices")) {
    const std::string kind = plugin::contents_of(device / "class");
    if (!kind.starts_with("0x03") && !kind.starts_with("0x12")) continue;  // displays and accelerators
    text += plugin::contents_of(device / "vendor") + plugin::contents_of(device / "device") +
            plugin::contents_of(device / "driver/module/version");
  }
  return text;
}

}  // namespace

std::string installed_drivers() {
  const std::string drivers = driver_lines();
  if (drivers.empty()) {
    throw plugin::Failure(
        SHUNT_FAILED,
        "no driver is listed in /etc/OpenCL/vendors. Install your device's OpenCL driver, or ignore "
        "this if there is no such device.");
  }
  return drivers + plugin::library_line(clblast_library) + accelerator_lines() +
         plugin::setting_line("POCL_DEVICES") + plugin::setting_line("CUDA_VISIBLE_DEVICES") +
         plugin::setting_line("GPU_DEVICE_ORDINAL");
}

}  // namespace shunt::opencl
