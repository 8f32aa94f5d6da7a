#pragma once

#include <shunt/kernel.h>

/// Each runs the operation of <shunt/kernel.h> that it is named after.
namespace shunt::cpu {

void run_gemm_batched(const shunt_kernel& kernel);
void run_topk(const shunt_kernel& kernel);
void run_cumulative_sum(const shunt_kernel& kernel);
void run_scatter_add(const shunt_kernel& kernel);
void run_fft(const shunt_kernel& kernel);
void run_csr_product(const shunt_kernel& kernel);
void run_decode_attention(const shunt_kernel& kernel);

}  // namespace shunt::cpu
