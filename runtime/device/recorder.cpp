#include "runtime/device/recorder.hpp"

#include <algorithm>

#include "core/kernel/custom_operation.hpp"
#include "runtime/os/process.hpp"
#include "runtime/trace/timeline.hpp"

namespace shunt {
namespace {

/// Of a named operation. Past the third, the extents of shunt's own count a batch or a cache's rows.
int64_t largest_size_of(const Kernel& kernel) {
  const std::span<const int64_t> all = kernel.extents;
  return all.empty() ? 1
                     : std::ranges::max(CustomOperation::of(kernel) != nullptr ? all : all.first(axis_k + 1));
}

struct Naming {
  const char* name = nullptr;
  const char* type_of_one_call = nullptr;
  const ReportCounters::Row* counted_in = nullptr;
};
thread_local Naming naming;

ReportCounters::Kind kind_of(const Recorder::Run& run) {
  using enum ReportCounters::Kind;
  if (run.rival_seconds.value <= 0) return operation;
  return run.rival_seconds.was_timed ? timed_offload : extrapolated_offload;
}

void raise_to(std::atomic<uint64_t>& greatest, uint64_t value) {
  for (uint64_t known = greatest; known < value;) {
    if (greatest.compare_exchange_weak(known, value)) break;
  }
}

}  // namespace

Recorder::~Recorder() {
  if (owns_counters_ && report_counters_ != nullptr) munmap(report_counters_, sizeof(ReportCounters));
}

ReportCounters::Row* Recorder::row(ReportCounters::Kind kind, const Kernel* kernel, const char* device,
                                   const char* reason) {
  if (report_counters_ == nullptr) return nullptr;
  if (kernel == nullptr)
    return &report_counters_->row_for(ReportCounters::make_key(kind, "", "", "", device, reason));
  const char* size = "";
  const char* type = naming.type_of_one_call;
  if (kind != ReportCounters::Kind::failover && !kernel->is_fused() && type == nullptr)
    size = size_classes[size_class_of(largest_size_of(*kernel))];
  return &report_counters_->row_for(
      ReportCounters::make_key(kind, naming.name != nullptr ? naming.name : kernel->name(),
                               type != nullptr ? type : name_of(kernel->dtype), size, device, reason));
}

void Recorder::add_overhead(Seconds seconds) {
  if (ReportCounters::Row* found = row(ReportCounters::Kind::overhead, nullptr, "", ""))
    found->nanoseconds += nanoseconds_of(seconds);
}

ReportCounters::Row* Recorder::add_prediction(const Kernel* kernel, const std::string& device,
                                              Seconds predicted, Seconds without_devices) {
  ReportCounters::Row* found = row(ReportCounters::Kind::prediction, kernel, device.c_str(), "");
  if (found == nullptr) return nullptr;
  ++found->calls;
  found->predicted_nanoseconds += nanoseconds_of(predicted);
  found->rival_nanoseconds += nanoseconds_of(without_devices);
  return found;
}

void Recorder::add_predicted_start(Seconds seconds) {
  if (ReportCounters::Row* found = row(ReportCounters::Kind::predicted_start, nullptr, "", ""))
    found->nanoseconds += nanoseconds_of(seconds);
}

ReportCounters::Row* Recorder::add_run(const Kernel& kernel, const Device& device, const Run& run) {
  return add(row(kind_of(run), &kernel, device.id().c_str(), run.reason.c_str()), device, run);
}

void Recorder::add_call(const char* name, const char* dtype, const Device& device, const Run& run) {
  if (report_counters_ == nullptr) return;
  add(&report_counters_->row_for(
          ReportCounters::make_key(kind_of(run), name, dtype, "", device.id().c_str(), run.reason.c_str())),
      device, run);
}

void Recorder::name_kernels(const char* name, const char* type_of_one_call) {
  naming = {name, type_of_one_call};
}

ReportCounters::Row* Recorder::add(ReportCounters::Row* found, const Device& device, const Run& run) {
  const Seconds rival = run.rival_seconds.value;
  if (found == nullptr) return nullptr;
  if (naming.type_of_one_call == nullptr || std::exchange(naming.counted_in, found) != found) ++found->calls;
  found->nanoseconds += nanoseconds_of(run.seconds);
  found->predicted_nanoseconds += nanoseconds_of(run.predicted_seconds);
  found->rival_nanoseconds += nanoseconds_of(rival);
  if (rival > 0) add_saving(device, run);
  return found;
}

// Threads may run side by side, so the process is sure only of what one of them has saved. Every loss counts.
void Recorder::add_saving(const Device& device, const Run& run) {
  raise_to(row(ReportCounters::Kind::driver_exit, nullptr, "", "")->nanoseconds,
           nanoseconds_of(device.price_at_exit()));
  ReportCounters::Row& saving = *row(ReportCounters::Kind::saving, nullptr, "", "");
  const Seconds saved = run.rival_seconds.value - run.seconds;
  if (saved < 0) saving.nanoseconds += nanoseconds_of(-saved);
  if (saved <= 0 || !run.rival_seconds.was_timed) return;

  thread_local std::pair<uint64_t, Seconds> of_this_thread;
  if (of_this_thread.first != id_) of_this_thread = {id_, 0};
  of_this_thread.second += saved;
  raise_to(saving.rival_nanoseconds, nanoseconds_of(of_this_thread.second));
  const Seconds now = timeline::now();
  uint64_t never = 0;
  saving.first_nanosecond.compare_exchange_strong(never, nanoseconds_of(now - run.seconds));
  raise_to(saving.last_nanosecond, nanoseconds_of(now));
}

void Recorder::add_to_device(const Device& device, const Traffic& traffic) {
  ReportCounters::Row* found = row(ReportCounters::Kind::device, nullptr, device.id().c_str(), "");
  if (found == nullptr) return;
  found->bytes_in += traffic.bytes_in;
  found->bytes_out += traffic.bytes_out;
  found->bytes_from_peers += traffic.bytes_from_peers;
  found->kernels_compiled += traffic.kernels_compiled;
  raise_to(found->peak_bytes, traffic.bytes_in_use);
}

void Recorder::add_failover(const Kernel& kernel, const Device& device, const DeviceError& failure) {
  if (process::is_exiting()) return;  // which ends the work in device processes
  if (ReportCounters::Row* found =
          row(ReportCounters::Kind::failover, &kernel, device.id().c_str(), failure.what()))
    ++found->calls;
}

void Recorder::add_failover(const char* work, const Device& device, const DeviceError& failure) {
  if (process::is_exiting()) return;  // which ends the work in device processes
  const ReportCounters::Key key = ReportCounters::make_key(ReportCounters::Kind::failover, work, "", "",
                                                           device.id().c_str(), failure.what());
  if (report_counters_ != nullptr) ++report_counters_->row_for(key).calls;
}

void Recorder::add_checkpoint(const Device& device, Seconds seconds) {
  // A device's own row counts and times these.
  ReportCounters::Row* found = row(ReportCounters::Kind::device, nullptr, device.id().c_str(), "");
  if (found == nullptr) return;
  ++found->calls;
  found->nanoseconds += nanoseconds_of(seconds);
}

void Recorder::add_check(const Device& device, Seconds seconds) {
  if (ReportCounters::Row* found = row(ReportCounters::Kind::check, nullptr, device.id().c_str(), ""))
    found->nanoseconds += nanoseconds_of(seconds);
}

void Recorder::add_commit(const Device& device, Seconds seconds) {
  if (ReportCounters::Row* found = row(ReportCounters::Kind::commit, nullptr, device.id().c_str(), ""))
    found->nanoseconds += nanoseconds_of(seconds);
}

}  // namespace shunt
