#include "runtime/device/lineage.hpp"

#include <utility>

namespace shunt {
namespace {

std::atomic<size_t> orphaned_bytes;
std::atomic<size_t> unsaved_bytes;

}  // namespace

// A long chain would overflow the stack if each destructor ran the next, so inner ones hand their inputs to
// the outermost.
Replay::~Replay() {
  thread_local decltype(inputs)* doomed = nullptr;
  if (doomed != nullptr) {
    for (auto& input : inputs) doomed->push_back(std::move(input));
    return;
  }
  doomed = &inputs;
  while (!inputs.empty()) {
    const auto next = std::move(inputs.back());
    inputs.pop_back();
  }
  doomed = nullptr;
}

Lineage::Totals Lineage::totals() { return {orphaned_bytes, unsaved_bytes}; }

Lineage::Lineage(const std::shared_ptr<Storage>& storage, size_t bytes, State state)
    : bytes_(bytes), storage_(storage), state_(std::move(state)) {
  count(true);
}

Lineage::~Lineage() { count(false); }

void Lineage::count(bool adds) const {
  const bool is_counted = has_storage_ ? state_.replay != nullptr : state_.copy.has_value();
  if (!is_counted) return;
  std::atomic<size_t>& total = has_storage_ ? unsaved_bytes : orphaned_bytes;
  adds ? total += bytes_ : total -= bytes_;
}

Lineage::State Lineage::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

std::shared_ptr<Storage> Lineage::storage() const {
  const std::lock_guard lock(mutex_);
  return storage_.lock();
}

void Lineage::save(HostCopy copy) {
  State before;  // destroyed after the lock is released
  const std::lock_guard lock(mutex_);
  if (state_.copy) return;
  count(false);
  before = std::exchange(state_, {std::move(copy)});
  count(true);
}

void Lineage::forget_storage() {
  const std::lock_guard lock(mutex_);
  count(false);
  storage_.reset();
  has_storage_ = false;
  count(true);
}

}  // namespace shunt
