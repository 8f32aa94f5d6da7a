#pragma once

#include "core/kernel/kernel.hpp"

/// The ways in which operations are cut into tiles. See Operation::cut.
namespace shunt {

std::vector<Box> cut_fused(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes);
std::vector<Box> cut_gemm(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes);
/// For a routine whose first mode says on which side a square matrix stands.
std::vector<Box> cut_beside_square(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes);
/// Along k.
std::vector<Box> cut_inner(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes);

/// Puts the first half of a product's inner axis before these tiles, in slabs.
std::vector<Box> begun_with_slabs(const Kernel& kernel, std::vector<Box> tiles);

/// The one along which `cut_fused` cuts.
size_t axis_to_cut(const KernelGraph& graph, const Kernel& kernel);

/// The axes that blocks may cut, with any that is summed over last. Empty if the kernel runs whole.
std::vector<size_t> axes_for_blocks(const Kernel& kernel);

}  // namespace shunt
