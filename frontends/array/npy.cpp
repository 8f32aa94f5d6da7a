#include <fmt/core.h>

#include <bit>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <shunt/error.hpp>
#include <shunt/io.hpp>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/npy_header.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/user_files/mapped_files.hpp"
#include "runtime/user_files/user_files.hpp"

namespace shunt {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";

template <class Stored, class Held>
void convert(const std::byte* from, std::byte* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const Stored value = reinterpret_cast<const Stored*>(from)[i];
    if constexpr (std::same_as<Stored, uint64_t>) {
      if (!std::in_range<Held>(value)) {
        throw Error(
            fmt::format("element {} is {}, which does not fit in int64. Use load_as_stored", i, value));
      }
    }
    reinterpret_cast<Held*>(to)[i] = static_cast<Held>(+value);
  }
}

struct StoredType {
  std::string_view code;
  DType dtype;
  void (*convert)(const std::byte* from, std::byte* to, size_t count) = nullptr;

  [[nodiscard]] size_t bytes() const { return std::stoul(std::string(code.substr(1))); }
};

// The first row of each array type is the one that `save` writes.
constexpr auto stored_types = std::to_array<StoredType>({{"b1", boolean, convert<uint8_t, bool>},
                                                         {"i4", int32},
                                                         {"i8", int64},
                                                         {"f2", float16},
                                                         {"f4", float32},
                                                         {"f8", float64},
                                                         {"i1", int8},
                                                         {"u1", uint8},
                                                         {"i2", int16},
                                                         {"u2", uint16},
                                                         {"u4", uint32},
                                                         {"u8", uint64},
                                                         {"c8", complex64},
                                                         {"c16", complex128},
                                                         {"i1", int32, convert<int8_t, int32_t>},
                                                         {"u1", int32, convert<uint8_t, int32_t>},
                                                         {"i2", int32, convert<int16_t, int32_t>},
                                                         {"u2", int32, convert<uint16_t, int32_t>},
                                                         {"u4", int64, convert<uint32_t, int64_t>},
                                                         {"u8", int64, convert<uint64_t, int64_t>}});

const StoredType& type_of(std::string_view descr, bool widens) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* found = std::ranges::find_if(stored_types, [&](const StoredType& type) {
    return type.code == code && !(widens && (is_narrow_integer(type.dtype) || is_unsigned(type.dtype)));
  });
  if (found != stored_types.end()) return *found;
  throw Error(
      fmt::format("its type is '{}', but only bool, integers, float16, float32, float64, complex64 and "
                  "complex128 can be read",
                  descr));
}

enum class Way { widened, as_stored, mapped };

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path) {
    std::error_code failure;
    left_ = std::filesystem::file_size(path, failure);
    if (failure)
      throw Error(failure == std::errc::not_supported ? "it is not a regular file" : failure.message());
    file_.open(path, std::ios::binary);
    if (!file_) throw Error(std::generic_category().message(errno));
  }

  Array array(Way way) {
    const bool is_mapped = way == Way::mapped;
    const NpyHeader header = read_header();
    const StoredType& type = type_of(header.descr, way == Way::widened);
    check_shape("its header is wrong", header.shape);
    const auto count = static_cast<size_t>(element_count(header.shape));
    const size_t bytes = count * type.bytes();
    const Error mismatch(fmt::format("the shape {} of '{}' takes {} bytes, but {} follow the header",
                                     to_string(header.shape), header.descr, bytes, left_));
    if (bytes > left_) throw Error(mismatch);
    if (is_mapped && (type.convert != nullptr || header.descr[0] == '>')) {
      throw Error(fmt::format("its type is '{}', which has to be converted. Use load, without mapping",
                              header.descr));
    }
    Expression x =
        is_mapped && bytes > 0 ? map_next(type, header.shape, bytes) : read_next(type, header, count);
    // Several arrays may have been saved to one open file, of which NumPy too reads the first.
    if (left_ > 0 && text(std::min(left_, magic.size())) != magic) throw Error(mismatch);
    if (!header.fortran_order) return wrap(std::move(x));
    std::ranges::reverse(x.shape);
    std::vector<size_t> backwards(x.shape.size());
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    return wrap(expression::permute(x, backwards));
  }

 private:
  Expression read_next(const StoredType& type, const NpyHeader& header, size_t count) {
    const size_t bytes = count * type.bytes();
    HostCopy data = HostCopy::allocate(bytes);
    read(data.data, bytes);
    const size_t number_bytes = type.bytes() / (is_complex(type.dtype) ? 2 : 1);
    for (size_t at = 0; at < bytes && header.descr[0] == '>'; at += number_bytes)
      std::reverse(data.data + at, data.data + at + number_bytes);
    if (type.convert != nullptr) {
      const HostCopy stored = std::exchange(data, HostCopy::allocate(count * bytes_of(type.dtype)));
      type.convert(stored.data, data.data, count);
    }
    return expression::data(type.dtype, header.shape, Storage::on_host(std::move(data)));
  }

  Expression map_next(const StoredType& type, const Shape& shape, size_t bytes) {
    const auto offset = static_cast<size_t>(file_.tellg());
    if (offset % type.bytes() != 0) throw Error("its elements are not aligned. Use load, without mapping");
    const std::shared_ptr<void> mapping = map_file(path_, offset + bytes);
    file_.seekg(static_cast<std::streamoff>(bytes), std::ios::cur);
    left_ -= bytes;
    return expression::data(
        type.dtype, shape,
        Storage::borrowing(static_cast<std::byte*>(mapping.get()) + offset, bytes, mapping),
        {.is_borrowed = true});
  }

  void read(void* place, size_t bytes) {
    if (!file_.read(static_cast<char*>(place), static_cast<std::streamsize>(bytes)))
      throw Error("it could not be read to its end");
    left_ -= bytes;
  }

  std::string text(size_t bytes) {
    if (bytes > left_)
      throw Error(fmt::format("it ends within its header, which needs {} more bytes", bytes - left_));
    std::string found(bytes, '\0');
    read(found.data(), bytes);
    return found;
  }

  NpyHeader read_header() {
    const std::string start = text(std::min(left_, magic.size()));
    if (start.starts_with("PK"))
      throw Error("it is a .npz archive. Unzip it, and load the .npy files inside");
    if (start != magic) throw Error("it is not a .npy file");
    const auto major = static_cast<uint8_t>(text(2)[0]);
    if (major < 1 || major > 3)
      throw Error(fmt::format("it has format version {}, but only 1 to 3 are known", major));
    uint32_t length = 0;
    text(major == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&length), sizeof length);
    constexpr uint32_t longest = 1 << 20;
    if (length > longest)
      throw Error(fmt::format("its header claims {} bytes, and the limit is {}", length, longest));
    return parse_npy_header(text(length));
  }

  std::string path_;
  std::ifstream file_;
  size_t left_ = 0;
};

std::string header_for(const Array& x) {
  const StoredType& type = *std::ranges::find(stored_types, x.dtype(), &StoredType::dtype);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                 type.bytes() == 1 ? '|' : '<', type.code, to_string(x.shape()));
  constexpr size_t alignment = 64;
  const size_t before = magic.size() + 4;
  text.resize(((before + text.size()) / alignment * alignment) + alignment - before - 1, ' ');
  text += '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

HostCopy on_host(const Array& x) {
  const NodePtr& node = unwrap(x).node;
  if (!node->state().storage) {
    ArrayAccess::check_room("save", x);
    Runtime::instance().arrays().evaluate({&node, 1});
  }
  if (const std::shared_ptr<Storage> storage = node->state().storage) {
    storage->restore();
    if (std::optional<HostCopy> copy = storage->host_copy()) return std::move(*copy);
  }
  ArrayAccess::check_room("save", x);
  HostCopy copy = HostCopy::allocate(static_cast<size_t>(x.size()) * bytes_of(x.dtype()));
  Runtime::instance().arrays().read(node, copy.data);
  return copy;
}

Array read_npy(const char* function, const std::string& path, Way way) {
  try {
    return Reader(path).array(way);
  } catch (const Error& fault) {
    throw Error(fmt::format("{}: cannot read \"{}\": {}", function, path, fault.what()), Error::Kind::file);
  }
}

}  // namespace

Array load(const std::string& path) { return read_npy("load", path, Way::widened); }
Array load_as_stored(const std::string& path) { return read_npy("load_as_stored", path, Way::as_stored); }
Array load_mapped(const std::string& path) { return read_npy("load_mapped", path, Way::mapped); }

void save(const std::string& path, const Array& x) {
  const Array saved = x.dtype() == bfloat16 ? astype(x, float32) : x;
  const HostCopy data = on_host(saved);
  const std::string_view bytes(reinterpret_cast<const char*>(data.data),
                               static_cast<size_t>(saved.size()) * bytes_of(saved.dtype()));
  if (const std::error_code failure = write_user_file(path, {header_for(saved), bytes}))
    throw Error(fmt::format("save: cannot write \"{}\": {}", path, failure.message()), Error::Kind::file);
}

}  // namespace shunt
