// The plugin ABI as messages. A request is a Header and the call's arguments. A reply is a status, and then
// the call's results or the text of its failure. Handles are addresses in the device process.
#pragma once

#include "core/base/log.hpp"
#include "plugins/process/message.hpp"

namespace shunt::protocol {

/// Each but the first and the last is the function of that name in the plugin's table.
enum class Call : uint8_t {
  load,
  set_option,
  fingerprint,
  count_devices,
  describe,
  describe_link,
  begin_range,
  end_range,
  open,
  // Of a device.
  close,
  supports,
  prepare,
  allocate,
  release,
  allocate_pinned,
  release_pinned,
  create_queue,
  create_event,
  // Of queues and events.
  destroy_queue,
  destroy_event,
  record,
  wait,
  poll,
  upload,
  download,
  copy_from_peer,
  launch,
  launch_deferred,  ///< several kernels, whose first failure the queue's next `record` reports
};

/// With what the plugin's calls to shunt depend on.
struct Header {
  Call call;
  LogLevel log_level;
  bool hides_kernel_cache;
};

/// The kernel is one of shunt's own making, so its structs have their full size.
void add_kernel(MessageWriter& message, const shunt_kernel& kernel);

class ReceivedKernel {
 public:
  explicit ReceivedKernel(MessageReader& message);
  ReceivedKernel(const ReceivedKernel&) = delete;
  ReceivedKernel& operator=(const ReceivedKernel&) = delete;
  ~ReceivedKernel() = default;

  [[nodiscard]] const shunt_kernel* get() const { return &kernel_; }

 private:
  shunt_kernel kernel_{};
  std::string operation_;
  std::string modes_;
  std::vector<shunt_tensor> inputs_;
  std::vector<shunt_tensor> outputs_;
  std::vector<shunt_scalar> scalars_;
  shunt_program program_{};
  std::vector<shunt_step> steps_;
  std::vector<shunt_tensor> counters_;
};

}  // namespace shunt::protocol
