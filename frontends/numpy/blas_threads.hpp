// OpenBLAS's threads spin for a while after each call. Meanwhile they are the best ones to give work to.
#pragma once

#include <cstdint>

#include "core/base/function_ref.hpp"

namespace shunt::numpy {

/// The address lies in a library that links the BLAS.
void find_blas_threads(const void* address);

/// As ForkJoin::run, which it uses if the BLAS lends no threads.
int run_on_blas_threads(int threads, int64_t tasks, FunctionRef<void(int64_t task)> task);

}  // namespace shunt::numpy
