// NumPy-like arrays whose work is fused and placed on the machine's devices. See docs/arrays.md.
#pragma once

#if __cplusplus < 202002L
#error "shunt's headers need C++20. Compile with -std=c++20 or later."
#else

#include <shunt/array.hpp>
#include <shunt/attention.hpp>
#include <shunt/call.hpp>
#include <shunt/error.hpp>
#include <shunt/fft.hpp>
#include <shunt/functions.hpp>
#include <shunt/health.hpp>
#include <shunt/io.hpp>
#include <shunt/map.hpp>
#include <shunt/random.hpp>
#include <shunt/report.hpp>
#include <shunt/runtime.hpp>
#include <shunt/sharding.hpp>
#include <shunt/signal.hpp>
#include <shunt/sparse.hpp>
#include <shunt/strided.hpp>

#endif
