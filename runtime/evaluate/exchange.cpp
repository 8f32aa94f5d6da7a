#include "runtime/evaluate/exchange.hpp"

#include "runtime/device/mover.hpp"
#include "runtime/inventory/selection.hpp"

namespace shunt {
namespace {

template <class Work>
auto exchange_on(Runtime& runtime, Device& device, const Work& work) {
  const ReadWriteLock::Reader reader = runtime.keep_devices();
  const process::DeviceWork device_work;
  device_work.require("DLPack");
  const std::shared_ptr<const Options> options = runtime.options();
  try {
    runtime.inventory().platform_of(device).start(device);
    return work(Mover(*options, runtime.recorder()));
  } catch (const DeviceError& failure) {
    if (!failure.leaves_it_working()) device.note_failure(failure, nullptr);
    throw Error("DLPack on " + device.id() + ": " + failure.what());
  }
}

}  // namespace

std::vector<Device*> exchanging_devices(Runtime& runtime) {
  const process::DeviceWork work;
  if (!work) return {};
  Inventory& inventory = runtime.inventory();
  const std::shared_ptr<const Options> options = runtime.options();
  std::vector<Device*> found;
  for (const std::unique_ptr<Platform>& platform : inventory.platforms()) {
    if (platform->plugin().table().dlpack_type == 0 || !may_use(*options, *platform)) continue;
    platform->discover();
    std::ranges::copy_if(platform->devices(), std::back_inserter(found), [&](const Device* device) {
      return why_unused(inventory, *options, *device).empty();
    });
  }
  return found;
}

std::shared_ptr<void> export_from(Runtime& runtime, Device& device, const NodePtr& node) {
  const Value value{node->dtype(), node->elements()};
  runtime.arrays().evaluate({&node, 1});
  const auto export_if_there = [&](const Mover& /*mover*/) {
    const Pool::Block block = node->state().storage->copy_on(device);
    return block ? device.backend().export_copy(static_cast<shunt_buffer*>(block.get()), value.bytes())
                 : nullptr;
  };
  if (std::shared_ptr<void> copy = exchange_on(runtime, device, export_if_there)) return copy;

  const HostCopy host = HostCopy::allocate(value.bytes());
  runtime.arrays().read(node, host.data);
  return exchange_on(runtime, device, [&](const Mover& mover) {
    const Pool::Block block = mover.upload(device, host, value);
    return device.backend().export_copy(static_cast<shunt_buffer*>(block.get()), value.bytes());
  });
}

std::shared_ptr<Storage> import_to(Runtime& runtime, Device& device, const void* address,
                                   const Value& value) {
  return exchange_on(runtime, device, [&](const Mover& mover) {
    Pool::Block block = mover.allocate(device, value.bytes());
    device.backend().import_copy(address, static_cast<shunt_buffer*>(block.get()), value.bytes());
    auto storage = std::make_shared<Storage>();
    storage->add({&device, std::move(block)});
    if (!bring_to_host(value, *storage, runtime.recorder()))
      throw Error("DLPack: " + device.id() + " has failed");
    device.residents().note_use(storage, value.bytes());
    return storage;
  });
}

}  // namespace shunt
