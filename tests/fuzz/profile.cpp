#include <cmath>

#include "fuzz.hpp"
#include "runtime/profile/profile_json.hpp"

namespace {

void require_usable(const shunt::RateCurve& curve) {
  for (const auto& [work, seconds] : curve.points()) {
    require(work > 0 && seconds > 0 && std::isfinite(work) && std::isfinite(seconds),
            "a rate is positive and finite");
  }
}

void require_usable(const std::vector<shunt::DeviceRecord>& devices) {
  for (const shunt::DeviceRecord& device : devices) {
    if (!device.profile) continue;
    for (const auto& [key, curve] : device.profile->rates) require_usable(curve);
    const shunt::LinkProfile link = device.profile->link.value_or(shunt::LinkProfile{0, 1, 1, 1});
    require(link.upload_bytes_per_second > 0 && link.download_bytes_per_second > 0, "a link moves data");
    require(link.staging.slots > 0 && link.staging.slots <= shunt::Staging::most_slots,
            "a ring has room for its slots");
  }
}

}  // namespace

void try_input(const std::string& input) {
  const std::vector<shunt::DeviceRecord> stored = shunt::read_profile(input, "print");
  require_usable(stored);
  require(shunt::read_profile(shunt::write_profile("print", stored), "print").size() == stored.size(),
          "what is accepted can be stored again");
  for (const auto& [key, record] : shunt::read_timings(input)) require_usable(record.curve);
  require_usable(shunt::read_machine(input));
}
