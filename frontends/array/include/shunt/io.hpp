#pragma once

#include <iosfwd>
#include <shunt/array.hpp>
#include <string>

namespace shunt {

/// As NumPy prints it. Of more than 1000 elements, only the corners are shown, and computed.
SHUNT_API std::string to_string(const Array& x);
SHUNT_API std::ostream& operator<<(std::ostream& stream, const Array& x);

/// Reads a .npy file. Integers of other widths, and unsigned ones, become the narrowest of int32 and int64
/// that holds their type.
SHUNT_API Array load(const std::string& path);

/// The same, but every type stays as it is.
SHUNT_API Array load_as_stored(const std::string& path);

/// The same, but the file is read only as it is used, so it may be larger than memory. The file is
/// borrowed, as memory is by `borrow`, but `save` may replace it. Throws if its elements would need
/// converting.
SHUNT_API Array load_mapped(const std::string& path);

/// Writes a .npy file at exactly this path. If that fails, a file that was there stays as it was. NumPy has
/// no bfloat16, so that is saved as float32.
SHUNT_API void save(const std::string& path, const Array& x);

}  // namespace shunt
