// Results of syevd, sygvd, geev, gesdd and gelsd that look right, and are wrong in one place. The flaw "idle"
// is no result at all, of any kernel.
#pragma once

#include <shunt/routines.hpp>
#include <utility>

namespace shunt::test {

template <class Real>
void spoil_in_type(const shunt_kernel& kernel, std::string_view flaw) {
  const std::string_view name = kernel.operation;
  const auto output = [&](int index) { return plugin::Matrix(kernel.outputs[index]); };
  const auto column = [](const plugin::Matrix& x, int64_t index) {
    const int64_t parts = plugin::is_complex(x.dtype) ? 2 : 1;
    return std::span(static_cast<Real*>(x.block(0, index, x.rows, 1).data()),
                     static_cast<size_t>(x.rows * parts));
  };
  const std::span values = column(output(name == "gelsd" || name == "sygvd" ? 2 : 1), 0);
  if (flaw == "order") std::swap(values[0], values[name == "geev" ? 2 : 1]);
  if (flaw == "value") (name.starts_with("sy") ? values.back() : values.front()) *= Real{1.01F};
  if (kernel.modes[0] == 'N') return;

  const plugin::Matrix vectors = output(name.starts_with("sy") ? 0 : (name == "gelsd" ? 1 : 2));
  const std::span first = column(vectors, 0);
  const std::span second = column(vectors, 1);
  // This one is no flaw, but another library's right answer.
  if (flaw == "signs" && name == "gesdd") {
    for (Real& x : first) x = -x;
    for (int64_t index = 0; index < output(3).columns; ++index) {
      for (Real& x : column(output(3), index).first(plugin::is_complex(vectors.dtype) ? 2 : 1)) x = -x;
    }
  }
  // Nor is this one: another order, and no left eigenvectors. A real matrix's pairs stay as they are.
  if (flaw == "rotated" && name == "geev") {
    if (kernel.modes[0] == 'B') *static_cast<int32_t*>(output(4).data()) = 1;
    const bool is_complex = plugin::is_complex(vectors.dtype);
    int64_t by = 7;
    if (!is_complex && column(output(1), 1)[by] < 0) ++by;
    for (int64_t part = 0; part < output(1).columns; ++part) {
      const std::span all = column(output(1), part);
      std::ranges::rotate(all, all.begin() + (by * (is_complex ? 2 : 1)));
    }
    std::rotate(first.data(), column(vectors, by).data(), column(vectors, vectors.columns).data());
  }
  // Still orthonormal, but with the wrong values.
  if (flaw == "swapped") std::ranges::swap_ranges(first, second);
  // Of a multiple eigenvalue, still an eigenvector.
  if (flaw == "twin") std::ranges::copy(first, second.begin());
  if (flaw == "element") second[0] += Real{0.01F};
}

inline void spoil_spectral_result(const shunt_kernel& kernel, std::string_view flaw) {
  const std::string_view name = kernel.operation;
  if (name != "syevd" && name != "sygvd" && name != "geev" && name != "gesdd" && name != "gelsd") return;
  (plugin::is_double(kernel.outputs[0].dtype) ? spoil_in_type<double> : spoil_in_type<float>)(kernel, flaw);
}

}  // namespace shunt::test
