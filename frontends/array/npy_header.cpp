#include "frontends/array/npy_header.hpp"

#include <fmt/core.h>

#include <charconv>
#include <set>
#include <shunt/error.hpp>

namespace shunt {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  NpyHeader header() {
    NpyHeader found;
    std::set<std::string> missing{"descr", "fortran_order", "shape"};
    expect("{");
    for_each_item("}", [&] {
      const std::string key = quoted();
      if (missing.erase(key) == 0)
        throw Error(fmt::format("its header has an unknown or repeated key, '{}'", key));
      expect(":");
      if (key == "descr") found.descr = type_name();
      if (key == "fortran_order") found.fortran_order = truth();
      if (key == "shape") found.shape = extents();
    });
    skip_spaces();
    if (at_ != text_.size()) refuse("nothing more");
    if (!missing.empty()) throw Error(fmt::format("its header has no '{}'", *missing.begin()));
    return found;
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    throw Error(fmt::format("its header is damaged: expected {} at character {}", expected, at_));
  }

  void skip_spaces() { at_ = std::min(text_.size(), text_.find_first_not_of(" \t\r\n", at_)); }

  bool take(std::string_view word) {
    skip_spaces();
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  void expect(std::string_view word) {
    if (!take(word)) refuse(word);
  }

  template <class Reader>
  void for_each_item(std::string_view closing, const Reader& read) {
    while (!take(closing)) {
      read();
      if (!take(",")) return expect(closing);
    }
  }

  // Only short, printable text passes, since errors repeat it.
  std::string quoted() {
    constexpr size_t longest = 32;
    if (!take("'") && !take("\"")) refuse("a quoted name");
    const char quote = text_[at_ - 1];
    std::string name;
    while (at_ < text_.size() && text_[at_] != quote && text_[at_] >= ' ' && text_[at_] <= '~' &&
           name.size() < longest)
      name += text_[at_++];
    expect({&quote, 1});
    return name;
  }

  std::string type_name() {
    if (take("[")) throw Error("it holds records with named fields. Save each field by itself");
    return quoted();
  }

  bool truth() {
    if (take("True")) return true;
    if (!take("False")) refuse("True or False");
    return false;
  }

  Shape extents() {
    Shape shape;
    expect("(");
    for_each_item(")", [&] {
      constexpr size_t most_axes_in_numpy = 64;
      if (shape.size() == most_axes_in_numpy) refuse(")");
      const auto [end, failure] =
          std::from_chars(text_.data() + at_, text_.data() + text_.size(), shape.emplace_back());
      if (failure != std::errc{}) refuse("an extent that fits in 64 bits");
      at_ = static_cast<size_t>(end - text_.data());
      take("L");  // as Python 2 wrote it
    });
    return shape;
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view text) { return Parser(text).header(); }

}  // namespace shunt
