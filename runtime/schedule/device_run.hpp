#pragma once

#include "runtime/schedule/result_rules.hpp"
#include "runtime/transfer/streaming.hpp"

namespace shunt {

/// Fits kernels into a device's own memory, whole or in blocks, and runs them there.
class DeviceRun {
 public:
  /// A kernel's operands on a device.
  struct Residence {
    KernelRoutes routes;
    std::map<size_t, Pool::Block> blocks;  ///< by value
    bool uploads = false;
  };

  DeviceRun(const RunContext& context, GraphValues& values)
      : context_(context), values_(values), graph_(values.graph()) {}

  void prepare(const Kernel& kernel, Device& device);
  /// If it fails, `unfinished` is left with the tiles that have not reached the host.
  Recorder::Traffic compute(const Kernel& kernel, const PlacedStep& step, std::span<HostCopy> outputs,
                            std::vector<Box>* unfinished);

  /// Throws a DeviceError if the operands do not fit together.
  Residence find_room(const Kernel& kernel, Device& device, std::span<const HostCopy> outputs);
  void keep(const Kernel& kernel, Device& device, std::span<const HostCopy> outputs,
            const Residence& residence, Recorder::Traffic traffic);

 private:
  /// A kernel's memory on a device: in blocks if it has a stream, and else whole.
  struct Fit {
    std::optional<Stream> stream;
    Residence residence;
    std::byte* deliver_to = nullptr;  ///< the user's memory, if the first output goes elsewhere first
  };

  Fit fit(const Kernel& kernel, const PlacedStep& step, std::span<HostCopy> outputs);
  /// Gives host memory to the outputs that have none. Nothing if no block fits.
  std::optional<Stream> stream_for(const Kernel& kernel, Device& device, std::span<HostCopy> outputs);
  void run_stages(const Kernel& kernel, Device& device, std::span<const Stage> stages,
                  std::vector<Box>* unfinished);

  const RunContext& context_;
  GraphValues& values_;
  const KernelGraph& graph_;
  SmallVector<std::pair<const Kernel*, const Device*>, 2> prepared_;
};

}  // namespace shunt
