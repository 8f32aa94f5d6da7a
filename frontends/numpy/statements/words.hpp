// The names by which tables know Python's opcodes, types and functions.
#pragma once

#include <string>
#include <string_view>

#include "frontends/numpy/hooks/arrays.hpp"

namespace shunt::numpy {

/// The words are separated by spaces. One that ends in `*` stands for all that begin so.
constexpr bool has_word(std::string_view words, std::string_view name) {
  for (size_t begin = 0; begin < words.size();) {
    const std::string_view word = words.substr(begin, words.find(' ', begin) - begin);
    if (word.ends_with('*') ? name.starts_with(word.substr(0, word.size() - 1)) : name == word) return true;
    begin += word.size() + 1;
  }
  return false;
}

/// Empty unless it is a string.
inline std::string text_of(PyObject* object) {
  const Object bytes(object != nullptr && PyUnicode_Check(object) ? PyUnicode_EncodeFSDefault(object)
                                                                  : nullptr);
  PyErr_Clear();
  return bytes ? PyBytes_AsString(bytes.get()) : "";
}

inline std::string text_in(PyObject* object, const char* attribute) {
  return text_of(Object(PyObject_GetAttrString(object, attribute)).get());
}

}  // namespace shunt::numpy
