// Fourier transforms of any length, as in NumPy. The axes that are not transformed are a batch. float32 and
// the 16-bit types give complex64, and other real types complex128.
#pragma once

#include <shunt/arguments.hpp>

namespace shunt::fft {

/// Which direction is divided by the number of points. `ortho` divides both by its square root.
enum class Norm { backward, ortho, forward };

// `lengths` crops or pads the axes, and is empty to leave them as they are. With no axis named, they are the
// last so many, or else all.
SHUNT_API Array fftn(const Array& x, const Shape& lengths = {}, const Axes& axes = {},
                     Norm norm = Norm::backward);
SHUNT_API Array ifftn(const Array& x, const Shape& lengths = {}, const Axes& axes = {},
                      Norm norm = Norm::backward);
/// Of real numbers. Along the last of the axes, it gives the first n / 2 + 1.
SHUNT_API Array rfftn(const Array& x, const Shape& lengths = {}, const Axes& axes = {},
                      Norm norm = Norm::backward);
/// The lengths are those of the result. Without them, the last is even.
SHUNT_API Array irfftn(const Array& x, const Shape& lengths = {}, const Axes& axes = {},
                       Norm norm = Norm::backward);

// The same along one axis.
SHUNT_API Array fft(const Array& x, std::optional<int64_t> n = std::nullopt, int64_t axis = -1,
                    Norm norm = Norm::backward);
SHUNT_API Array ifft(const Array& x, std::optional<int64_t> n = std::nullopt, int64_t axis = -1,
                     Norm norm = Norm::backward);
SHUNT_API Array rfft(const Array& x, std::optional<int64_t> n = std::nullopt, int64_t axis = -1,
                     Norm norm = Norm::backward);
SHUNT_API Array irfft(const Array& x, std::optional<int64_t> n = std::nullopt, int64_t axis = -1,
                      Norm norm = Norm::backward);
/// Of a signal with conjugate symmetry, given by its first half.
SHUNT_API Array hfft(const Array& x, std::optional<int64_t> n = std::nullopt, int64_t axis = -1,
                     Norm norm = Norm::backward);
SHUNT_API Array ihfft(const Array& x, std::optional<int64_t> n = std::nullopt, int64_t axis = -1,
                      Norm norm = Norm::backward);

/// The frequency of each element of a transform, for samples that lie `spacing` apart.
SHUNT_API Array fftfreq(int64_t n, double spacing = 1, DType dtype = float64);
SHUNT_API Array rfftfreq(int64_t n, double spacing = 1, DType dtype = float64);
/// Moves the frequency 0 to the middle, and back.
SHUNT_API Array fftshift(const Array& x, const Axes& axes = {});
SHUNT_API Array ifftshift(const Array& x, const Axes& axes = {});

}  // namespace shunt::fft
