#pragma once

#include "runtime/check/host_matrix.hpp"
#include "runtime/device/mover.hpp"
#include "runtime/schedule/launch_batch.hpp"
#include "runtime/schedule/work_shares.hpp"
#include "runtime/transfer/streaming.hpp"

namespace shunt {

/// By value, the user's memory for results. No other host copy of those is made.
using Destinations = std::map<size_t, HostCopy>;

/// A front end's say in whether another device's result may stand for that of its fallback device. A
/// rejection is the reason for the report, or null if there is none.
class ResultCheck {
 public:
  virtual const char* reason_to_decline() = 0;
  /// For a kernel that runs whole. There is an entry for each of its outputs, dense and not yet delivered.
  virtual const char* reason_to_reject(std::span<const HostCopy> outputs) = 0;
  /// Whether the fallback device's last run went to the end, so that its time says something about the next.
  virtual bool fallback_went_to_the_end() = 0;

 protected:
  ~ResultCheck() = default;
};

/// Runs one placed graph. If a device fails, its work is finished on the fallback device.
class Executor {
 public:
  struct Context {
    const Options& options;
    Device& fallback;
    Recorder& recorder;
    Calibrator& calibrator;
    ResultCheck* result_check;
    /// Plans and runs a graph of one routine with the CPU as its fallback device, or runs it there if it is a
    /// panel.
    std::function<void(const KernelGraph& graph, Destinations outputs, bool is_panel,
                       WorkShares& work_shares)>
        run_tile;
    WorkShares* work_shares = nullptr;  ///< for a part of a larger kernel, which has the rows in the report
    bool learns = true;
    int cores = 0;  ///< see LaunchShape
    /// Whatever holds NaN or infinity is computed again on the fallback device, which then raises the
    /// floating-point flags that the caller would have seen.
    bool refuses_non_finite = false;
  };

  /// What a device did not compute of a kernel.
  struct Leftover {
    std::vector<Box> tiles;
    std::string reason;
  };

  /// Of the last kernel.
  struct Outcome {
    bool ended_on_fallback = true;
    bool result_was_discarded = false;
    bool went_as_placed = true;
    Recorder::Run run;  ///< as the report has it
    ReportCounters::Row* row = nullptr;
    Seconds modelled_seconds = 0;  ///< 0 if its time says nothing of its timing class
    int raised_flags = 0;          ///< the floating-point flags of the sums that merged a split
  };

  /// A device has overwritten or lost a computed value, so the graph must be run from its start.
  struct Again {
    std::optional<Recorder::Run> on_fallback;  ///< the reason, if placing it anew would end in the same way
  };

  Executor(Context context, const KernelGraph& graph, Destinations destinations);

  /// Throws the Error of a value that fails its check.
  [[nodiscard]] std::optional<Again> run(const PlacedSteps& placement);

  // For a graph of one kernel, in place of `run`. Another thread than the fallback device's may make the
  // attempt.
  [[nodiscard]] std::optional<Leftover> attempt(const Kernel& kernel, const PlacedStep& step);
  void run_on_fallback(const Kernel& asked, std::span<const Box> tiles, const Recorder::Run& run);

  [[nodiscard]] const Outcome& outcome() const { return outcome_; }
  /// What its kernels took, without what it took to prepare them.
  [[nodiscard]] Seconds seconds() const { return seconds_; }
  /// After `run`, by value: null for one that was not kept.
  [[nodiscard]] std::span<const std::shared_ptr<Storage>> storages() const { return storages_; }

 private:
  /// A kernel's operands on a device.
  struct Residence {
    KernelRoutes routes;
    std::map<size_t, Pool::Block> blocks;  ///< by value
    bool uploads = false;
  };

  /// For one device's kernels of a graph that runs on several at once.
  Executor(const Executor& whole, int cores);

  [[nodiscard]] bool works_in_place(const Output& output) const;
  [[nodiscard]] bool holds_back(const Kernel& kernel, const Device& device) const;
  [[nodiscard]] bool moves_no_data(const Kernel& kernel, const PlacedStep& step) const;
  [[nodiscard]] size_t limit_bytes_of(const Device& device) const;
  void save_what_would_not_come_again();
  void run_all(const PlacedSteps& placement);
  void run_kernel(const Kernel& kernel, const PlacedStep& step);
  void run_side_by_side(const PlacedSteps& placement);
  void run_split(const Kernel& kernel, const PlacedStep& step);
  bool run_sharded(const Kernel& kernel, const PlacedStep& step);
  const char* run_tiled(const Kernel& kernel, const PlacedStep& step);
  void record_joint(const Kernel& kernel, const PlacedStep& step, const WorkShares& work_shares,
                    Seconds seconds);
  void learn_joint(const Kernel& kernel, const PlacedStep& step, Seconds seconds) const;
  void deliver(const Kernel& kernel, const Device& device, std::span<const HostCopy> outputs);
  bool join_batch(const Kernel& asked, const PlacedStep& step);
  void run_batch();
  void check_outputs(const Kernel& kernel, const Device& device);
  [[noreturn]] void start_again_after(const DeviceError& failure, const Kernel& kernel, Device& device);
  void prepare(const Kernel& kernel, Device& device);
  [[nodiscard]] Mover mover() const { return {context_.options, context_.recorder}; }
  /// Throws a DeviceError if the operands do not fit together.
  Residence find_room(const Kernel& kernel, Device& device, std::span<const HostCopy> outputs);
  /// Gives host memory to the outputs that have none. Nothing if no block fits.
  std::optional<Stream> stream_for(const Kernel& kernel, Device& device, std::span<HostCopy> outputs);
  void keep(const Kernel& kernel, Device& device, std::span<const HostCopy> outputs,
            const Residence& residence, Recorder::Traffic traffic);

  HostMatrix old_matrix(const Kernel& kernel, const Output& output);
  const char* reason_to_decline(const Kernel& kernel, const Device& device);
  [[nodiscard]] bool is_judged(const Kernel& kernel) const;
  [[nodiscard]] Screening screening_of(const Kernel& kernel, const Output& output,
                                       const Device& device) const;
  [[nodiscard]] bool passes_screening(const Kernel& kernel, const Device& device,
                                      std::span<const HostCopy> outputs) const;
  const char* reason_to_reject(const Kernel& kernel, const Device& device, std::span<const HostCopy> outputs);

  HostCopy on_host(size_t value);
  HostCopy to_update_on_host(size_t value);
  std::vector<HostCopy> host_memory_for(const Kernel& kernel, const PlacedStep& step, bool is_held_back);
  const char* run_offloaded(const Kernel& kernel, const PlacedStep& step, std::vector<Box>& unfinished);
  Seconds compute_on_host(const Kernel& kernel, Device& device, std::span<const Box> tiles,
                          std::span<const HostCopy> outputs);
  Recorder::Traffic compute_on_device(const Kernel& kernel, const PlacedStep& step,
                                      std::span<HostCopy> outputs, std::vector<Box>* unfinished);
  void run_stages(const Kernel& kernel, Device& device, std::span<const Stage> stages,
                  std::vector<Box>* unfinished);
  void learn(const Kernel& kernel, Device& device, Seconds seconds, const Recorder::Traffic& traffic);
  void record(const Kernel& kernel, const Device& device, Recorder::Run run, Seconds seconds);

  Context context_;
  const KernelGraph& graph_;
  Destinations destinations_;
  Outcome outcome_;
  Seconds seconds_ = 0;
  std::vector<std::shared_ptr<Storage>> own_storages_;
  std::span<std::shared_ptr<Storage>> storages_;
  std::optional<LaunchBatch> batch_;
};

}  // namespace shunt
