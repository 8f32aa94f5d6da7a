// Values as the bytes of a message. Both sides come from one build, so they need no portable form.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "plugins/plugin.hpp"

namespace shunt {

class MessageWriter {
 public:
  template <class... Values>
  explicit MessageWriter(const Values&... values) {
    add(values...);
  }

  template <class... Values>
  void add(const Values&... values) {
    (add_one(values), ...);
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  template <class Plain>
    requires std::is_trivially_copyable_v<Plain>
  void add_one(const Plain& value) {
    const auto plain = std::bit_cast<std::array<char, sizeof(std::array<Plain, 1>)>>(value);
    bytes_.append(plain.data(), plain.size());
  }

  template <class Plain>
  void add_one(const std::span<const Plain>& values) {
    add_one(values.size());
    if (!values.empty()) bytes_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }

  void add_one(const std::string_view& text) { add_one(std::span(text)); }
  void add_one(const std::string& text) { add_one(std::span(text)); }

  std::string bytes_;
};

/// Takes the values in the order in which they were added. Throws a DeviceError if the message is too short.
class MessageReader {
 public:
  explicit MessageReader(std::string bytes) : bytes_(std::move(bytes)) {}

  template <class Plain>
  Plain take() {
    std::array<Plain, 1> value{};
    std::memcpy(static_cast<void*>(value.data()), next(1, sizeof value), sizeof value);
    return value[0];
  }

  template <class Plain>
  std::vector<Plain> take_list() {
    const auto count = take<size_t>();
    const char* first = next(count, sizeof(Plain));
    std::vector<Plain> values(count);
    if (count > 0) std::memcpy(values.data(), first, count * sizeof(Plain));
    return values;
  }

  std::string take_text() {
    const auto length = take<size_t>();
    return {next(length, 1), length};
  }

  [[nodiscard]] bool is_empty() const { return taken_ == bytes_.size(); }

 private:
  const char* next(size_t count, size_t bytes_each) {
    if (count > (bytes_.size() - taken_) / bytes_each)
      throw DeviceError(SHUNT_FAILED, "its process sent a damaged message");
    return bytes_.data() + std::exchange(taken_, taken_ + (count * bytes_each));
  }

  std::string bytes_;
  size_t taken_ = 0;
};

}  // namespace shunt
