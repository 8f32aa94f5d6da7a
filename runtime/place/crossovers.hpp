#pragma once

#include "planner/profile.hpp"

namespace shunt {

struct Crossover {
  std::string work;
  /// The side of the matrices, or the number of elements, from which the device is chosen. 0 if it never is.
  int64_t size;
};

/// By the profiles, with the device running and the data going from host memory to host memory. Work that the
/// device cannot do is left out.
std::vector<Crossover> crossovers_of(const DeviceProfile& cpu, const DeviceProfile& device,
                                     double free_bytes);

}  // namespace shunt
