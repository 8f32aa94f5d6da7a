#include "runtime/recorder.hpp"

#include <cmath>

#include "core/operations.hpp"

namespace shunt {
namespace {

uint64_t nanoseconds(Seconds seconds) { return static_cast<uint64_t>(std::llround(seconds * 1e9)); }

}  // namespace

Recorder::~Recorder() {
  if (ledger_ != nullptr) munmap(ledger_, sizeof(Ledger));
}

Ledger::Row* Recorder::row(Ledger::Kind kind, const Kernel* kernel, const Device& device,
                           const char* reason) {
  if (ledger_ == nullptr) return nullptr;
  return ledger_->row_for(Ledger::make_key(kind, kernel == nullptr ? "" : kernel->operation->name,
                                           kernel == nullptr ? "" : name_of(kernel->dtype),
                                           device.id().c_str(), reason));
}

void Recorder::add_run(const Kernel& kernel, const Device& device, const Run& run) {
  Ledger::Row* found = row(Ledger::Kind::operation, &kernel, device, run.reason.c_str());
  if (found == nullptr) return;
  found->calls += run.calls;
  found->nanoseconds += nanoseconds(run.seconds);
  found->predicted_nanoseconds += nanoseconds(run.predicted_seconds);
  found->rival_nanoseconds += nanoseconds(run.rival_seconds);
}

void Recorder::add_to_device(const Device& device, const Traffic& traffic) {
  Ledger::Row* found = row(Ledger::Kind::device, nullptr, device, "");
  if (found == nullptr) return;
  found->bytes_in += traffic.bytes_in;
  found->bytes_out += traffic.bytes_out;
  found->kernels_compiled += traffic.kernels_compiled;
  for (uint64_t peak = found->peak_bytes; peak < traffic.bytes_in_use;) {
    if (found->peak_bytes.compare_exchange_weak(peak, traffic.bytes_in_use)) break;
  }
}

void Recorder::add_failover(const Kernel& kernel, const Device& device, const DeviceError& failure) {
  if (Ledger::Row* found = row(Ledger::Kind::failover, &kernel, device, failure.what())) ++found->calls;
}

}  // namespace shunt
