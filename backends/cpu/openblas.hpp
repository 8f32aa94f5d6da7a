#pragma once

#include <shunt/plugin_kit.hpp>

namespace shunt::cpu {

/// Loading OpenBLAS starts its threads, so that waits until a product needs it.
void load_openblas();
bool openblas_is_loaded();

void run_gemm(const plugin::Gemm& gemm);

}  // namespace shunt::cpu
