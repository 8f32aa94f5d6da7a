#include "planner/profile.hpp"

#include <algorithm>
#include <cmath>

#include "core/operations/operations.hpp"

namespace shunt {
namespace {

constexpr double same_size = 1.4;

/// The point of about this work if there is one, and else where it would go.
auto place_of(auto& points, double work) {
  return std::ranges::lower_bound(points, work / same_size, {}, &RateCurve::Point::work);
}

}  // namespace

bool RateCurve::has_point_near(double work) const {
  const auto near = place_of(points_, work);
  return near != points_.end() && near->work <= work * same_size;
}

void RateCurve::scale_near(double work, double factor) {
  if (has_point_near(work)) place_of(points_, work)->seconds *= factor;
}

void RateCurve::observe(double work, Seconds seconds) {
  if (work <= 0 || seconds <= 0) return;
  constexpr double weight_of_slower = 0.25;
  const auto near = place_of(points_, work);
  if (!has_point_near(work)) {
    points_.insert(near, {work, seconds});
    return;
  }
  const Seconds scaled = seconds * near->work / work;
  near->seconds =
      std::min(scaled, std::lerp(near->seconds, std::min(scaled, 4 * near->seconds), weight_of_slower));
}

void RateCurve::set(double work, Seconds seconds) {
  if (has_point_near(work)) points_.erase(place_of(points_, work));
  observe(work, seconds);
}

Seconds RateCurve::predict(double work) const {
  const auto above = std::ranges::lower_bound(points_, work, {}, &Point::work);
  if (above == points_.begin()) return above->seconds * work / above->work;
  const Point& below = *(above - 1);
  if (above == points_.end()) return below.seconds * work / below.work;
  const double share = std::log(work / below.work) / std::log(above->work / below.work);
  return below.seconds * std::pow(above->seconds / below.seconds, share);
}

const Tuning& DeviceProfile::tuning_for(const Kernel& kernel) const {
  if (tunings.empty() || !is_worth_learning(kernel)) return tuning;
  const auto found = tunings.find({timing_class_of(kernel), kernel.dtype});
  return found == tunings.end() ? tuning : found->second;
}

const RateCurve* DeviceProfile::curve_for(const std::string& operation, DType dtype) const {
  // Integer and 16-bit arithmetic is not measured; it runs at about the speed of float32.
  const auto found = rates.find({operation, dtype == float64 ? float64 : float32});
  return found == rates.end() || found->second.points().empty() ? nullptr : &found->second;
}

}  // namespace shunt
