#pragma once

#include <strings.h>

#include <cstring>
#include <optional>

// The preload includes this header, so it needs nothing but libc.
namespace shunt {

/// The ways into an unchanged program, each of which SHUNT_DISABLE can turn off.
enum Layer : unsigned {
  blas_layer = 1,
  memory_layer = 2,
  ufuncs_layer = 4,
  functions_layer = 8,
  random_layer = 16,
  statements_layer = 32,
  python_layers = memory_layer | ufuncs_layer | functions_layer | random_layer | statements_layer,
};

struct NamedLayers {
  const char* name;
  unsigned layers;
};
inline constexpr NamedLayers layer_names[]{{"blas", blas_layer},
                                           {"python", python_layers},
                                           {"memory", memory_layer},
                                           {"ufuncs", ufuncs_layer},
                                           {"functions", functions_layer},
                                           {"random", random_layer},
                                           {"statements", statements_layer}};

/// Nothing if a word of the list is no layer's name.
inline std::optional<unsigned> layers_in(const char* list) {
  constexpr const char* separators = ", \t\r\n";
  unsigned layers = 0;
  while (*(list += std::strspn(list, separators)) != '\0') {
    const size_t length = std::strcspn(list, separators);
    unsigned named = 0;
    for (const auto& [name, its] : layer_names)
      named |= std::strlen(name) == length && strncasecmp(list, name, length) == 0 ? its : 0;
    if (named == 0) return std::nullopt;
    layers |= named;
    list += length;
  }
  return layers;
}

}  // namespace shunt
