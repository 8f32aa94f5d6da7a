#include "runtime/inventory/machine_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "core/base/text.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

namespace fs = std::filesystem;

fs::path shipped_folder() { return process::library_folder() + "/shunt/profiles"; }

std::string shipped_names() {
  std::set<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(shipped_folder(), absent))
    names.insert(entry.path().stem());
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  return list;
}

// It may be a pipe, whose size shows only by reading it.
std::string text_of(const std::string& path) {
  constexpr size_t most_bytes = size_t{16} << 20;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file && errno == ENOENT)
    throw Error("there is no such file. The profiles that come with shunt are: " + shipped_names());
  std::string text;
  std::vector<char> part(size_t{1} << 16);
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0 && text.size() <= most_bytes)
    text.append(part.data(), std::fread(part.data(), 1, part.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) throw Error(std::generic_category().message(errno));
  if (text.size() > most_bytes) throw Error("it has more than " + format_bytes(most_bytes));
  return text;
}

}  // namespace

std::string machine_file_for(const std::string& name) {
  if (name == "-") return "/dev/stdin";
  std::error_code unknown;
  std::string short_name = name;
  std::ranges::transform(name, short_name.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
  const fs::path shipped = shipped_folder() / (short_name + ".json");
  const bool is_shipped = name.find('/') == std::string::npos && !fs::is_regular_file(name, unknown) &&
                          fs::exists(shipped, unknown);
  return is_shipped ? shipped.string() : absolute_path(name);
}

std::vector<DeviceRecord> load_machine(const std::string& path) {
  try {
    return read_machine(text_of(path));
  } catch (const Error& failure) {
    throw Error(fmt::format("cannot use the profile {}: {}", path, failure.what()));
  }
}

std::string export_machine(Inventory& inventory, const Options& options) {
  for (const auto& platform : inventory.platforms()) {
    if (may_use(options, *platform)) platform->discover();
  }
  std::vector<Device*> devices = usable_devices(inventory, options);
  if (devices.empty() || devices.front() != &inventory.cpu())
    devices.insert(devices.begin(), &inventory.cpu());
  std::vector<DeviceRecord> records;
  records.reserve(devices.size());
  for (Device* device : devices) {
    if (!device->profile())
      throw Error(fmt::format("{} has not been measured. Run `shunt tune` first", device->id()));
    if (device->profile()->rates.empty()) continue;  // it runs nothing that is planned
    auto profile = std::make_shared<DeviceProfile>(*device->profile());
    profile->timings = *device->history().corrections();
    records.push_back({device->id(), device->facts(), std::move(profile)});
  }
  return write_machine(records);
}

std::vector<std::string> import_machine(Inventory& inventory, const std::string& path) {
  const std::vector<DeviceRecord> records = load_machine(path);
  for (const auto& platform : inventory.platforms()) platform->discover();
  const std::vector<Device*> devices = inventory.devices();
  const std::unique_ptr<ProcessLock> lock = inventory.wait_for_lock();
  std::vector<std::string> lines;
  lines.reserve(records.size());
  bool has_taken_any = false;
  for (const auto& [id, facts, profile] : records) {
    const auto found = std::ranges::find(devices, id, &Device::id);
    if (found == devices.end() || (*found)->facts().name != facts.name) {
      const std::string here = found == devices.end() ? "there is none" : "it is " + (*found)->facts().name;
      lines.push_back(
          printable(fmt::format("{}: left out. In the file it is {}, and here {}", id, facts.name, here)));
      continue;
    }
    Platform& platform = inventory.platform_of(**found);
    platform.reload();
    (*found)->set_profile(profile);
    if (!platform.save()) throw Error(inventory.cannot_store(**found));
    (*found)->history().forget();
    lines.push_back(id + ": imported");
    has_taken_any = true;
  }
  if (has_taken_any) return lines;
  std::string reasons;
  for (const std::string& line : lines) reasons += "\n  " + line;
  throw Error(
      fmt::format("the profile {} is of another machine. `shunt run --what-if` can use it{}", path, reasons));
}

}  // namespace shunt
