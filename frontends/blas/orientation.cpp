#include "frontends/blas/orientation.hpp"

#include <algorithm>

namespace shunt::blas {
namespace {

bool is_an_svd(const Kernel& kernel) { return std::string_view(kernel.operation->name) == "gesdd"; }
size_t place_of_vectors(const Kernel& kernel) { return is_an_svd(kernel) ? 2 : 0; }

const HostCopy& callers_copy(const Lowered& lowered, size_t index) {
  return lowered.destinations().at(lowered.kernel().outputs[index].value);
}

HostMatrix callers_output(const Lowered& lowered, size_t index) {
  return lowered.output_in(callers_copy(lowered, index), index);
}

template <class Real>
void multiply(std::byte* data, const HostMatrix& shape, const HostVector& turns, bool by_rows) {
  for (int64_t column = 0; column < shape.columns && data != nullptr; ++column) {
    for (int64_t row = 0; row < shape.rows; ++row) {
      const std::complex<Real> turn(by_rows ? std::conj(turns[row]) : turns[column]);
      const int64_t index = row + (column * shape.leading);
      if (is_complex(shape.dtype)) {
        reinterpret_cast<std::complex<Real>*>(data)[index] *= turn;
      } else {
        reinterpret_cast<Real*>(data)[index] *= turn.real();
      }
    }
  }
}

}  // namespace

std::unique_ptr<Orientation> Orientation::of(const Routine& routine, const Call& call,
                                             const Lowered& lowered) {
  const Kernel& kernel = lowered.kernel();
  if (routine.id == Id::geev || asks_for_less(routine, call)) return nullptr;
  // The vectors beyond the shorter side are any basis.
  if (kernel.modes[0] == 'A' && call.sizes[0] != call.sizes[1]) return nullptr;
  const HostMatrix vectors = callers_output(lowered, place_of_vectors(kernel));
  if (vectors.data == nullptr) return nullptr;
  auto found = std::make_unique<Orientation>();
  for (int64_t column = 0; column < vectors.columns; ++column) {
    Vector& vector = found->vectors_.emplace_back();
    for (int64_t row = 0; row < vectors.rows; ++row) {
      const std::complex<double> element = vectors.at(row, column);
      if (std::norm(element) > std::norm(vector.element)) vector = {row, element};
    }
  }
  return found;
}

std::optional<HostVector> Orientation::turns_for(const Lowered& lowered,
                                                 std::span<const HostCopy> outputs) const {
  const size_t place = place_of_vectors(lowered.kernel());
  const HostMatrix vectors = lowered.output_in(outputs[place], place);
  // Two libraries' vectors differ by rounding over the gap between neighbouring values.
  const double tolerance = real_type_of(vectors.dtype) == float64 ? 1e-8 : 1e-3;
  HostVector turns;
  for (const auto& [row, element] : vectors_) {
    const std::complex<double> ratio = element / vectors.at(row, std::ssize(turns));
    if (!(std::abs(std::abs(ratio) - 1) <= tolerance)) return std::nullopt;
    turns.push_back(ratio / std::abs(ratio));
  }
  return turns;
}

void turn_vectors(const Lowered& lowered, const HostVector& turns) {
  const auto turn = [&](size_t index, bool by_rows) {
    const HostMatrix shape = callers_output(lowered, index);
    (real_type_of(shape.dtype) == float64
         ? multiply<double>
         : multiply<float>)(callers_copy(lowered, index).data, shape, turns, by_rows);
  };
  turn(place_of_vectors(lowered.kernel()), false);
  if (is_an_svd(lowered.kernel())) turn(3, true);
}

}  // namespace shunt::blas
