#include "runtime/inventory/host_operations.hpp"

#include <atomic>
#include <shunt/plugin.hpp>

#include "core/base/text.hpp"

// The CPU backend is linked in, and is known here only by its entry, like any plugin.
namespace shunt {
namespace {

// A table's functions take no context, so these belong to the process. The list is read without a lock, which
// a fork could leave held.
struct Served {
  const shunt_operation& operation;
  const Served* earlier;
};
std::atomic<const Served*> latest = nullptr;
std::atomic<const shunt_plugin*> backend = nullptr;

const shunt_operation* served_for(const shunt_kernel& kernel) {
  for (const Served* each = kernel.program == nullptr ? latest.load() : nullptr; each != nullptr;
       each = each->earlier) {
    if (std::string_view(each->operation.name) == kernel.operation) return &each->operation;
  }
  return nullptr;
}

int32_t supports(shunt_device* device, const shunt_kernel* kernel) {
  return served_for(*kernel) != nullptr ? 1 : backend.load()->supports(device, kernel);
}

shunt_status prepare(shunt_device* device, const shunt_kernel* kernel, int32_t may_be_slow,
                     shunt_readiness* readiness, shunt_message* message) {
  if (served_for(*kernel) == nullptr)
    return backend.load()->prepare(device, kernel, may_be_slow, readiness, message);
  *readiness = SHUNT_READY;
  return SHUNT_OK;
}

shunt_status launch(shunt_queue* queue, const shunt_kernel* kernel, shunt_message* message) {
  const shunt_operation* operation = served_for(*kernel);
  if (operation == nullptr) return backend.load()->launch(queue, kernel, message);
  try {
    call_checked(operation->run_on_host, kernel);
    return SHUNT_OK;
  } catch (const std::exception& failure) {
    plugin::write_text(message->text, std::string(operation->name) + ": " + printable(failure.what()));
    return SHUNT_BAD_KERNEL;  // whatever the plugin says, the CPU still works
  }
}

}  // namespace

Plugin cpu_plugin(const shunt_host& host) {
  shunt_plugin table = *(backend = shunt_cpu_entry(&host));
  table.supports = supports;
  table.prepare = prepare;
  table.launch = launch;
  return Plugin(&table);
}

void serve_on_host(const shunt_operation& operation) {
  auto* added = new Served{operation, latest};
  while (!latest.compare_exchange_weak(added->earlier, added)) {
  }
}

}  // namespace shunt
