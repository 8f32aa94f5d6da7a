#pragma once

#include <string>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {

template <class Body>
std::string mistake_in(const Body& body) {
  return error_of([&] { map(body, asarray({1, 2})); });
}
#define EXPECT_MISTAKE(text, ...)        \
  EXPECT_THAT(mistake_in([&](Traced x) { \
                __VA_ARGS__;             \
                return x;                \
              }),                        \
              testing::HasSubstr(text))

}  // namespace shunt::test
