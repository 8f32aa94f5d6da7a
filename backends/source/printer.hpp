#pragma once

#include <shunt/kernel.h>

#include <string>
#include <string_view>

namespace shunt::source {

/// Whether the printer knows every type, opcode and reduction in the program.
bool can_print(const shunt_program& program);

bool uses_type(const shunt_program& program, shunt_dtype dtype);

/// The source of a fused program, in the part of C that CUDA and OpenCL share. Extents, offsets and scalars
/// are parameters, so the text is the same for all tiles and sizes.
///
/// A backend puts its own definitions of these in front: the types u8, i32, u32, i64 and u64, and the macros
/// KERNEL, GLOBAL, LOCAL, RESTRICT, BARRIER, THREAD, THREADS, GROUP, GROUPS and INFINITY.
std::string print_program(const shunt_kernel& kernel);

}  // namespace shunt::source
