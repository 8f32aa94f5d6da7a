// The memory of large arrays, which is kept for the next ones. Touching new pages takes longer than most
// calls.
#pragma once

#include "frontends/numpy/services.hpp"

namespace shunt::numpy {

void take_blocks_from(const Allocator& allocator);

// See Services.
void* take_block(size_t bytes, bool is_zeroed, int threads);
size_t bytes_of_block(void* block);
bool give_back_block(void* block);
void free_spare_blocks();
void fill_with_zeros(std::byte* memory, size_t bytes, bool is_new, int threads);

}  // namespace shunt::numpy
