#include "runtime/recorder.hpp"

#include <algorithm>

#include "core/custom_operation.hpp"

namespace shunt {
namespace {

/// Of a named operation. Past the third, the extents of shunt's own count a batch or a cache's rows.
int64_t largest_size_of(const Kernel& kernel) {
  const std::span<const int64_t> all = kernel.extents;
  return all.empty() ? 1
                     : std::ranges::max(CustomOperation::of(kernel) != nullptr ? all : all.first(axis_k + 1));
}

}  // namespace

Recorder::~Recorder() {
  if (ledger_ != nullptr) munmap(ledger_, sizeof(Ledger));
}

Ledger::Row* Recorder::row(Ledger::Kind kind, const Kernel* kernel, const char* device, const char* reason) {
  if (ledger_ == nullptr) return nullptr;
  if (kernel == nullptr) return ledger_->row_for(Ledger::make_key(kind, "", "", "", device, reason));
  const char* size = "";
  if (kind != Ledger::Kind::failover && !kernel->is_fused())
    size = size_classes[size_class_of(largest_size_of(*kernel))];
  return ledger_->row_for(
      Ledger::make_key(kind, kernel->name(), name_of(kernel->dtype), size, device, reason));
}

void Recorder::add_overhead(Seconds seconds) {
  if (Ledger::Row* found = row(Ledger::Kind::overhead, nullptr, "", ""))
    found->nanoseconds += nanoseconds_of(seconds);
}

void Recorder::add_prediction(const Kernel& kernel, const std::string& device, Seconds seconds,
                              Seconds predicted) {
  Ledger::Row* found = row(Ledger::Kind::prediction, &kernel, device.c_str(), "");
  if (found == nullptr) return;
  ++found->calls;
  found->nanoseconds += nanoseconds_of(seconds);
  found->predicted_nanoseconds += nanoseconds_of(predicted);
}

void Recorder::add_predicted_start(Seconds seconds) {
  if (Ledger::Row* found = row(Ledger::Kind::predicted_start, nullptr, "", ""))
    found->nanoseconds += nanoseconds_of(seconds);
}

Ledger::Row* Recorder::add_run(const Kernel& kernel, const Device& device, const Run& run) {
  Ledger::Row* found = row(Ledger::Kind::operation, &kernel, device.id().c_str(), run.reason.c_str());
  if (found == nullptr) return nullptr;
  ++found->calls;
  found->nanoseconds += nanoseconds_of(run.seconds);
  found->predicted_nanoseconds += nanoseconds_of(run.predicted_seconds);
  found->rival_nanoseconds += nanoseconds_of(run.rival_seconds);
  return found;
}

void Recorder::add_to_device(const Device& device, const Traffic& traffic) {
  Ledger::Row* found = row(Ledger::Kind::device, nullptr, device.id().c_str(), "");
  if (found == nullptr) return;
  found->bytes_in += traffic.bytes_in;
  found->bytes_out += traffic.bytes_out;
  found->bytes_from_peers += traffic.bytes_from_peers;
  found->kernels_compiled += traffic.kernels_compiled;
  for (uint64_t peak = found->peak_bytes; peak < traffic.bytes_in_use;) {
    if (found->peak_bytes.compare_exchange_weak(peak, traffic.bytes_in_use)) break;
  }
}

void Recorder::add_failover(const Kernel& kernel, const Device& device, const DeviceError& failure) {
  if (Ledger::Row* found = row(Ledger::Kind::failover, &kernel, device.id().c_str(), failure.what()))
    ++found->calls;
}

void Recorder::add_failover(const char* work, const Device& device, const DeviceError& failure) {
  const Ledger::Key key =
      Ledger::make_key(Ledger::Kind::failover, work, "", "", device.id().c_str(), failure.what());
  if (Ledger::Row* found = ledger_ != nullptr ? ledger_->row_for(key) : nullptr) ++found->calls;
}

void Recorder::add_checkpoint(const Device& device, Seconds seconds) {
  // A device's own row counts and times these.
  Ledger::Row* found = row(Ledger::Kind::device, nullptr, device.id().c_str(), "");
  if (found == nullptr) return;
  ++found->calls;
  found->nanoseconds += nanoseconds_of(seconds);
}

void Recorder::add_check(const Device& device, Seconds seconds) {
  if (Ledger::Row* found = row(Ledger::Kind::check, nullptr, device.id().c_str(), ""))
    found->nanoseconds += nanoseconds_of(seconds);
}

void Recorder::add_commit(const Device& device, Seconds seconds) {
  if (Ledger::Row* found = row(Ledger::Kind::commit, nullptr, device.id().c_str(), ""))
    found->nanoseconds += nanoseconds_of(seconds);
}

}  // namespace shunt
