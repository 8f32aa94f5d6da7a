// The memory of matrices on a card. The card's context must be current.
#pragma once

#include <shunt/routines.hpp>
#include <vector>

#include "backends/cuda/driver.hpp"

namespace shunt::cuda {

inline CUdeviceptr address_of(const plugin::Matrix& x) { return reinterpret_cast<CUdeviceptr>(x.data()); }
inline size_t bytes_in(int64_t elements, const plugin::Matrix& x) {
  return static_cast<size_t>(elements) * shunt_dtype_bytes(x.dtype);
}

inline void clear(CUstream stream, CUdeviceptr address, size_t pitch, size_t run_bytes, int64_t runs) {
  check(driver().cuMemsetD2D8Async(address, pitch, 0, run_bytes, static_cast<size_t>(runs), stream),
        "clear memory");
}
inline void clear(CUstream stream, const plugin::Matrix& x) {
  clear(stream, address_of(x), bytes_in(x.leading, x), bytes_in(x.rows, x), x.columns);
}

/// The first so many numbers of a matrix with no gaps, once the stream has finished.
template <class Number>
std::vector<Number> download(CUstream stream, const plugin::Matrix& x, int64_t count) {
  std::vector<Number> numbers(static_cast<size_t>(count));
  check(driver().cuMemcpyDtoHAsync(numbers.data(), address_of(x), numbers.size() * sizeof(Number), stream),
        "download");
  check(driver().cuStreamSynchronize(stream), "finish a decomposition");
  return numbers;
}

/// The driver has read pageable memory by the time it returns, so the numbers need not last.
template <class Number>
void upload(CUstream stream, const std::vector<Number>& numbers, const plugin::Matrix& x) {
  check(driver().cuMemcpyHtoDAsync(address_of(x), numbers.data(), numbers.size() * sizeof(Number), stream),
        "upload");
}

}  // namespace shunt::cuda
