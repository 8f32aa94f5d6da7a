#pragma once

#include "core/fusion/fused_program.hpp"

/// Kernels for the entries that are not fused programs. They read the source of a view where they can.
namespace shunt {

FormedKernel build_gemm(const Snapshot& snapshot, size_t entry, const node_kind::Gemm& gemm);

/// `first_output` is the entry with the call. Each output's `updates` names the entry that it starts as.
FormedKernel build_named_call(const Snapshot& snapshot, size_t first_output);

}  // namespace shunt
