#include "backends/opencl/fingerprint.hpp"

#include <filesystem>
#include <set>
#include <shunt/plugin_kit.hpp>

namespace shunt::opencl {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> entries_of(const fs::path& folder) {
  std::set<fs::path> entries;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) entries.insert(entry.path());
  return entries;
}

// An `.icd` file names a library. Its target has the driver's version in its name, or at least in its size.
std::string library_line(std::string name) {
  name.erase(name.find_last_not_of(" \r\n") + 1);
  for (const char* folder :
       {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"}) {
    std::error_code absent;
    const fs::path file = fs::canonical(fs::path(folder) / name, absent);
    if (!absent) return file.filename().string() + " " + std::to_string(fs::file_size(file, absent)) + "\n";
  }
  return name + "\n";
}

std::string driver_lines() {
  std::string text = plugin::setting_line("OCL_ICD_VENDORS") + plugin::setting_line("OCL_ICD_FILENAMES");
  for (const char* folder : {std::getenv("OCL_ICD_VENDORS"), std::getenv("OPENCL_VENDOR_PATH")}) {
    if (folder == nullptr) continue;
    for (const fs::path& file : entries_of(folder)) text += library_line(plugin::contents_of(file));
  }
  for (const fs::path& file : entries_of("/etc/OpenCL/vendors"))
    text += library_line(plugin::contents_of(file));
  return text;
}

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
  return drivers + accelerator_lines() + plugin::setting_line("POCL_DEVICES") +
         plugin::setting_line("CUDA_VISIBLE_DEVICES") + plugin::setting_line("GPU_DEVICE_ORDINAL");
}

}  // namespace shunt::opencl
