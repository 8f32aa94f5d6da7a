#include "core/fusion/kernel_order.hpp"

#include <algorithm>
#include <map>
#include <queue>

namespace shunt {
namespace {

using Role = FormedKernel::Role;

// Sibling reductions run where the last of them stood, so what uses the others has to wait. All else keeps
// the order in which the graph was walked, which frees values soon after they are made.
class Ordering {
 public:
  Ordering(std::vector<FormedKernel>& kernels, const Snapshot& snapshot)
      : kernels_(kernels),
        snapshot_(snapshot),
        readers_(snapshot.entries.size()),
        awaited_(kernels.size()),
        has_run_(kernels.size()),
        is_dropped_(kernels.size()) {
    for (size_t index = 0; index < kernels.size(); ++index) {
      for (const size_t value : kernels[index].kernel.values_read()) {
        readers_[value].push_back(index);
        if (!snapshot.entries[value].storage) ++awaited_[index];
      }
      if (awaited_[index] == 0) ready_.push(index);
      if (kernels[index].role == Role::copies_base) copies_[kernels[index].update].push_back(index);
    }
  }

  std::vector<size_t> find() && {
    while (!ready_.empty()) {
      const size_t next = ready_.top();
      ready_.pop();
      if (has_run_[next]) continue;
      if (kernels_[next].role == Role::writes_part) try_in_place(next);
      run(next);
    }
    std::erase_if(order_, [&](size_t index) -> bool { return is_dropped_[index]; });
    return std::move(order_);
  }

 private:
  void run(size_t index) {
    order_.push_back(index);
    has_run_[index] = true;
    for (const Output& output : kernels_[index].kernel.outputs) {
      for (const size_t reader : readers_[output.value]) {
        if (--awaited_[reader] == 0) ready_.push(reader);
      }
    }
  }

  void try_in_place(size_t writer) {
    const size_t update = kernels_[writer].update;
    const size_t base = snapshot_.entries[update].inputs[0];
    std::vector<size_t>& readers = readers_[base];
    const auto can_come_first = [&](size_t reader) {
      return reader != writer && !is_overwritten_by(reader, base) && awaited_[reader] == 0;
    };
    const auto only_copies = [&](size_t copy) {
      const std::vector<Operand>& inputs = kernels_[copy].kernel.inputs;
      return inputs.size() == 1 && inputs[0].value == base;
    };
    if (!std::ranges::all_of(readers, can_come_first) || !std::ranges::all_of(copies_[update], only_copies))
      return;
    for (const size_t reader : readers) {
      if (!has_run_[reader]) run(reader);
    }
    for (const size_t copy : copies_[update]) is_dropped_[copy] = true;
    kernels_[writer].kernel.outputs[0].updates = base;
    readers.push_back(writer);
  }

  [[nodiscard]] bool is_overwritten_by(size_t kernel, size_t value) const {
    return kernels_[kernel].kernel.outputs[0].updates == value;
  }

  std::vector<FormedKernel>& kernels_;
  const Snapshot& snapshot_;
  std::vector<std::vector<size_t>> readers_;      ///< by entry
  std::map<size_t, std::vector<size_t>> copies_;  ///< by update
  std::vector<size_t> awaited_;
  std::vector<bool> has_run_;
  std::vector<bool> is_dropped_;
  std::priority_queue<size_t> ready_;
  std::vector<size_t> order_;
};

}  // namespace

std::vector<FormedKernel> in_running_order(std::vector<FormedKernel> kernels, const Snapshot& snapshot) {
  std::vector<FormedKernel> ordered;
  ordered.reserve(kernels.size());
  for (const size_t index : Ordering(kernels, snapshot).find()) ordered.push_back(std::move(kernels[index]));
  return ordered;
}

}  // namespace shunt
