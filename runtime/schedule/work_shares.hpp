#pragma once

#include <algorithm>
#include <vector>

namespace shunt {

class Device;

/// How much of one kernel each device has done, in any unit.
struct WorkShares {
  struct Entry {
    const Device* device;
    double amount;
  };

  void add(const Device& device, double amount) {
    const auto found = std::ranges::find(entries, &device, &Entry::device);
    (found != entries.end() ? *found : entries.emplace_back(Entry{&device, 0})).amount += amount;
    total += amount;
  }

  std::vector<Entry> entries;
  double total = 0;
};

}  // namespace shunt
