#include <algorithm>
#include <shunt/runtime.hpp>

#include "core/operations/operations.hpp"
#include "runtime/calibrate/links.hpp"
#include "runtime/evaluate/background.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/topology.hpp"
#include "runtime/tune/tuner.hpp"

namespace shunt {
namespace {

Inventory& discovered_inventory() {
  Inventory& inventory = Runtime::instance().inventory();
  if (const process::DeviceWork work; work) {
    for (const auto& platform : inventory.platforms()) platform->discover();
  }
  return inventory;
}

DeviceInfo::Measured summary_of(const DeviceProfile& profile) {
  const LinkProfile link = profile.link.value_or(LinkProfile{});
  const auto compile = profile.preparation.find(fused_operation.name);
  DeviceInfo::Measured measured{.start_seconds = profile.link ? profile.start : 0,
                                .launch_seconds = profile.launch_latency,
                                .compile_seconds = compile == profile.preparation.end() ? 0 : compile->second,
                                .memory_bytes_per_second = profile.memory_bytes_per_second,
                                .link_latency_seconds = link.latency,
                                .upload_bytes_per_second = link.upload_bytes_per_second,
                                .download_bytes_per_second = link.download_bytes_per_second};
  for (const auto& [key, curve] : profile.rates) {
    double highest = 0;
    for (const auto& [work, seconds] : curve.points()) {
      const double flops = key.first == gemm_operation.name ? square_gemm_flops(work, key.second) : work;
      highest = std::max(highest, flops / seconds);
    }
    measured.rates.push_back({key.first, name_of(key.second), highest});
  }
  return measured;
}

}  // namespace

Settings settings() { return Runtime::instance().settings(); }

void configure(const Settings& settings) {
  // A device that is not there must not keep the runtime from being made.
  Settings first = settings;
  first.devices = first.force = "";
  Runtime::instance(&first).configure(settings);
}

Placement::Placement(const std::string& devices) {
  Runtime& runtime = Runtime::instance();
  Options options = *runtime.options();
  options.force = parse_device_list("Placement", devices);
  check_device_lists(runtime.inventory(), options);
  devices_ = std::make_unique<const DeviceList>(options.force);
  outer_ = Runtime::force_on_this_thread(devices_.get());
}

Placement::~Placement() { Runtime::force_on_this_thread(outer_); }

std::vector<PoolStats> stats() {
  background::wait();
  const ReadWriteLock::Reader reader = Runtime::instance().keep_devices();
  std::vector<PoolStats> all;
  const auto add = [&](const std::string& id, const Pool::Counts& counts, size_t pinned_bytes,
                       uint64_t evictions) {
    all.push_back(
        {id, counts.bytes_in_use, counts.peak_bytes, counts.cached_bytes, pinned_bytes, counts.live_blocks,
         evictions,
         static_cast<double>(counts.hits) / static_cast<double>(std::max<uint64_t>(counts.requests, 1))});
  };
  Inventory& inventory = Runtime::instance().inventory();
  add(inventory.cpu().id(), host_pool_counts(), 0, 0);
  if (!inventory.is_loaded()) return all;
  for (Device* device : inventory.devices()) {
    if (!device->on_host() && device->running())
      add(device->id(), device->pool().counts(), device->pinned_bytes(), device->residents().evictions());
  }
  return all;
}

std::vector<DeviceInfo> devices() {
  Inventory& inventory = discovered_inventory();
  std::vector<DeviceInfo> all;
  for (const Device* device : inventory.devices()) {
    const DeviceFacts facts = device->facts();
    all.push_back({device->id(), facts.name, facts.memory_bytes, facts.compute_units, facts.capability,
                   facts.has(SHUNT_DEVICE_FLOAT64), facts.has(SHUNT_DEVICE_FLOAT16),
                   facts.has(SHUNT_DEVICE_BFLOAT16), facts.driver,
                   why_unused(inventory, *Runtime::instance().options(), *device)});
    if (const auto profile = device->profile()) all.back().measured = summary_of(*profile);
    all.back().numa_node = numa_node_of(facts);
  }
  return all;
}

std::vector<DeviceLink> topology() {
  const process::DeviceWork work;
  work.require("topology");
  Runtime& runtime = Runtime::instance();
  const ReadWriteLock::Reader reader = runtime.keep_devices();
  Inventory& inventory = discovered_inventory();
  runtime.calibrator().complete_with_links(*runtime.options());
  return links_between(inventory.devices());
}

std::vector<RejectedPlugin> rejected_plugins() {
  std::vector<RejectedPlugin> all;
  for (const auto& [plugin, reason] : discovered_inventory().rejected()) all.push_back({plugin, reason});
  return all;
}

void tune(bool quick) {
  const process::DeviceWork work;
  work.require("tune");
  Runtime& runtime = Runtime::instance();
  const ReadWriteLock::Reader reader = runtime.keep_devices();
  if (quick) return runtime.calibrator().tune(*runtime.options(), Calibrator::Depth::quick);
  tune_machine(runtime, {});
}

void reset_device(const std::string& id) { Runtime::instance().reset_device(id); }

Report report() { return Runtime::instance().report(); }

}  // namespace shunt
