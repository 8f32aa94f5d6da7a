#include "frontends/blas/eigenvalue_order.hpp"

#include <algorithm>
#include <map>

#include "core/base/bounded_cache.hpp"
#include "runtime/check/host_matrix.hpp"
#include "runtime/os/process.hpp"

namespace shunt::blas {
namespace {

/// For each place, the value that is to move there. A real matrix's conjugate pairs stay together.
std::vector<int64_t> sources_for(const HostVector& earlier, const HostVector& values, bool has_pairs) {
  std::map<int64_t, int64_t> by_earlier_place;
  const auto is_first_of_a_pair = [&](int64_t index) { return has_pairs && values[index].imag() > 0; };
  std::vector<bool> is_taken(earlier.size());
  for (int64_t index = 0; index < std::ssize(values); index += is_first_of_a_pair(index) ? 2 : 1) {
    std::pair<double, int64_t> nearest{HUGE_VAL, std::ssize(earlier) + index};
    for (int64_t place = 0; place < std::ssize(earlier); ++place) {
      const std::complex<double> apart = earlier[place] - values[index];
      if (!is_taken[place])
        nearest = std::min(nearest, {std::abs(apart.real()) + std::abs(apart.imag()), place});
    }
    if (nearest.second < std::ssize(earlier)) is_taken[nearest.second] = true;
    by_earlier_place[nearest.second] = index;
  }
  std::vector<int64_t> sources;
  for (const auto& [place, index] : by_earlier_place) {
    sources.push_back(index);
    if (is_first_of_a_pair(index)) sources.push_back(index + 1);
  }
  return sources;
}

// By swaps, since there may be no memory for a copy.
void permute(void* data, int64_t pitch, int64_t bytes, std::vector<int64_t> sources) {
  const auto item = [&](int64_t index) { return static_cast<std::byte*>(data) + (index * pitch); };
  for (int64_t start = 0; start < std::ssize(sources); ++start) {
    int64_t place = start;
    for (; sources[place] != start; place = std::exchange(sources[place], place))
      std::swap_ranges(item(place), item(place) + bytes, item(sources[place]));
    sources[place] = place;
  }
}

HostVector general_eigenvalues_of(const Original& original, const Call& call) {
  HostVector values;
  for (int64_t i = 0; i < call.sizes[0]; ++i) {
    if (original.is_complex()) {
      values.emplace_back(original.real_at(call.others[0], 2 * i),
                          original.real_at(call.others[0], (2 * i) + 1));
    } else {
      values.emplace_back(original.real_at(call.others[0], i), original.real_at(call.others[1], i));
    }
  }
  return values;
}

struct Orders {
  BoundedCache<uint64_t, HostVector> by_fingerprint{256};
};

}  // namespace

void note_order(uint64_t fingerprint, const Original& original, const Call& call) {
  process::own<Orders>().by_fingerprint.store(fingerprint, general_eigenvalues_of(original, call));
}

bool put_in_noted_order(uint64_t fingerprint, const Original& original, const Call& call) {
  const std::optional<HostVector> earlier = process::own<Orders>().by_fingerprint.find(fingerprint);
  if (!earlier) return false;
  const std::vector<int64_t> sources =
      sources_for(*earlier, general_eigenvalues_of(original, call), !original.is_complex());
  const auto bytes = static_cast<int64_t>(shunt_dtype_bytes(original.dtype));
  permute(call.others[0], bytes, bytes, sources);
  if (!original.is_complex()) permute(call.others[1], bytes, bytes, sources);
  for (const int side : {0, 1}) {
    const auto [vectors, leading] = call.matrices[1 + side];
    if (call.modes[side] == 'V') permute(vectors, leading * bytes, call.sizes[0] * bytes, sources);
  }
  return true;
}

}  // namespace shunt::blas
