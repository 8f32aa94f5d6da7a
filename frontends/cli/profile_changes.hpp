#pragma once

#include <shunt/runtime.hpp>
#include <span>

namespace shunt::cli {

/// What measuring has stored, and how that differs from what was known before.
struct ProfileChanges {
  ProfileChanges(std::span<const DeviceInfo> before, std::span<const DeviceInfo> after,
                 std::string its_folder);

  struct Figure {
    std::string device;
    std::string name;
    std::string unit;  ///< "s", or that of a rate
    double before;
    double after;
  };

  std::string folder;
  std::vector<std::string> stored;          ///< the ids of the devices
  std::vector<std::string> first_measured;  ///< those that had no profile
  std::vector<Figure> figures;              ///< that have changed by more than measurements usually differ
};

std::string to_text(const ProfileChanges& changes);

}  // namespace shunt::cli
