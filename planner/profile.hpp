#pragma once

#include <map>
#include <optional>
#include <set>
#include <shunt/dtype.hpp>
#include <string>
#include <vector>

#include "core/base/seconds.hpp"
#include "core/kernel/kernel.hpp"

namespace shunt {

/// How long an operation takes by its size, from a few measured points.
class RateCurve {
 public:
  struct Point {
    double work;
    Seconds seconds;
  };

  /// Adds a point, or corrects the one of about the same size. A faster timing is believed at once and a
  /// slower one only in part, because noise only ever adds time.
  void observe(double work, Seconds seconds);

  /// The same, but the timing counts in full.
  void set(double work, Seconds seconds);

  /// Outside the measured sizes, the nearest rate holds. The curve must have a point.
  [[nodiscard]] Seconds predict(double work) const;

  [[nodiscard]] bool has_point_near(double work) const;
  /// Multiplies the time of the point of about this size, if there is one.
  void scale_near(double work, double factor);

  /// By increasing size.
  [[nodiscard]] const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
};

using RateKey = std::pair<std::string, DType>;

/// What routines really took on a device, by timing class. A curve's sizes are the seconds that the cost
/// model gave, so where nothing has been seen, the model's shape holds.
using Corrections = std::map<RateKey, RateCurve>;

/// How the staging ring is driven.
struct Staging {
  static constexpr int most_slots = 8;

  int slots = 4;                ///< each way
  int threads = 0;              ///< that copy; 0 for all cores
  bool bypasses_cache = false;  ///< whether uploads skip the CPU's caches

  bool operator==(const Staging&) const = default;
};

/// How a device is given its kernels.
struct Tuning {
  size_t tile_bytes = size_t{4} << 20;  ///< what transfers are cut to, so that they overlap the kernel
  LaunchShape shape;

  bool operator==(const Tuning&) const = default;
};

/// Pageable host memory to a device and back, through the staging ring.
struct LinkProfile {
  Seconds latency = 0;
  double upload_bytes_per_second = 0;
  double download_bytes_per_second = 0;
  double both_bytes_per_second = 0;    ///< the sum of the two directions when they run at once
  bool provisional = false;            ///< measured while the program was using the host's cores
  double core_bytes_per_second = 6e9;  ///< what one core of the host stages
  Staging staging;
};

/// For a device that has not been measured.
inline constexpr LinkProfile assumed_link{10e-6, 10e9, 10e9, 10e9};

/// From another device's memory straight into this one's.
struct PeerLink {
  Seconds latency = 0;
  double bytes_per_second = 0;

  [[nodiscard]] Seconds time_for(double bytes) const { return latency + (bytes / bytes_per_second); }
};

struct DeviceProfile {
  Seconds start = 0;
  Seconds launch_latency = 0;
  double memory_bytes_per_second = 0;
  std::map<std::string, Seconds> preparation;  ///< by operation: compiling a kernel or loading a library
  std::map<RateKey, RateCurve> rates;
  std::set<RateKey> routines;                          ///< those that it has besides the ones with a rate
  std::optional<LinkProfile> link;                     ///< absent for a device that works in host memory
  std::map<std::string, PeerLink, std::less<>> peers;  ///< by the id of the other device
  /// It was measured for a program that could not call its plugin's own operations.
  bool lacks_operations = false;

  // What `shunt tune` adds.
  Tuning tuning;
  std::map<RateKey, Tuning> tunings;  ///< for the timing classes that have their own
  Corrections timings;

  /// What a started driver adds to the program's exit. No process can time its own, and CUDA's takes from
  /// 0.55 to 0.9 of its start.
  [[nodiscard]] Seconds end() const { return 0.6 * start; }
  [[nodiscard]] const Tuning& tuning_for(const Kernel& kernel) const;
  /// Null if the device was not measured for this.
  [[nodiscard]] const RateCurve* curve_for(const std::string& operation, DType dtype) const;
};

}  // namespace shunt
