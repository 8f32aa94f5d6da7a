// Lloyd's algorithm. Neither the distances nor the memberships are ever stored.
//
//     kmeans [POINTS]
#include "comparison.hpp"

using namespace shunt;

namespace {

constexpr int64_t clusters = 16;
constexpr int64_t dimensions = 4;
constexpr int rounds = 20;

Array find_centres(const Array& points) {
  const Array each_point = expand_dims(points, 1);
  Array centres = points[Slice{0, clusters}];
  for (int round = 0; round < rounds; ++round) {
    const Array nearest = argmin(sum(square(each_point - centres), -1), 1);
    const Array is_member = expand_dims(expand_dims(nearest, 1) == arange(clusters), -1);
    const Array members = sum(is_member, 0);
    centres = where(members > 0, sum(where(is_member, each_point, 0), 0) / members, centres);
  }
  return centres;
}

std::vector<double> plain_loop(const std::vector<double>& points) {
  std::vector<double> centres(points.begin(), points.begin() + (clusters * dimensions));
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> totals(centres.size());
    std::vector<double> members(clusters);
    for (size_t first = 0; first < points.size(); first += dimensions) {
      std::array<double, clusters> distances{};
      for (size_t i = 0; i < centres.size(); ++i)
        distances[i / dimensions] += std::pow(points[first + (i % dimensions)] - centres[i], 2);
      const auto nearest = static_cast<size_t>(std::ranges::min_element(distances) - distances.begin());
      for (size_t d = 0; d < dimensions; ++d) totals[(nearest * dimensions) + d] += points[first + d];
      ++members[nearest];
    }
    for (size_t i = 0; i < centres.size(); ++i) {
      if (members[i / dimensions] > 0) centres[i] = totals[i] / members[i / dimensions];
    }
  }
  return centres;
}

Comparison prepare(int64_t count) {
  random::Generator generator(1);
  const Array true_centres = 4 * random::normal(generator, {clusters, dimensions});
  const Array points = take(true_centres, arange(std::max(count, clusters)) % clusters, 0) +
                       random::normal(generator, {std::max(count, clusters), dimensions});
  eval(points);
  return {[=] { return find_centres(points); }, [values = doubles_of(points)] { return plain_loop(values); },
          1e-9};
}

}  // namespace

int main(int count, char** arguments) { return compare(count, arguments, 500'000, prepare); }
