#include "runtime/inventory/leases.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "runtime/os/limits.hpp"

namespace shunt {

Device::Lease take_lease(const Device& device, const std::string& cache_dir) {
  // CUDA's context and libraries take about this much, of the host's memory and of the card's.
  constexpr size_t bytes_for_a_driver = size_t{640} << 20;
  if (!has_room_for(bytes_for_a_driver)) throw NoRoom("the job's memory limit leaves no room for its driver");
  if (cache_dir.empty()) return {};

  const DeviceFacts facts = device.facts();
  const size_t leases = std::clamp<size_t>(facts.memory_bytes / 4 / bytes_for_a_driver, 8, 32);
  // Machines may share a cache.
  utsname host{};
  uname(&host);
  const std::string name = digest_of(host.nodename + (facts.address.empty() ? device.id() : facts.address));
  for (size_t number = 0; number < leases; ++number) {
    auto lock = std::make_unique<ProcessLock>(fmt::format("{}/leases/{}-{}", cache_dir, name, number));
    if (lock->state() != ProcessLock::State::busy) return {number, std::move(lock)};
  }
  throw NoRoom(fmt::format("{} other processes are using it", leases));
}

}  // namespace shunt
