shunt_add_layer(shunt_core
  base/log.cpp
  base/text.cpp
  types/dtype.cpp
  types/shape.cpp
  types/strides.cpp
  settings/launcher.cpp
  settings/options.cpp
  program/backend_types.cpp
  program/comparison.cpp
  program/cost.cpp
  program/opcodes.cpp
  program/prune.cpp
  program/sums.cpp
  program/tidy.cpp
  program/tracer.cpp
  graph/node.cpp
  graph/accumulated_terms.cpp
  kernel/custom_operation.cpp
  kernel/kernel.cpp
  kernel/operation.cpp
  kernel/order.cpp
  kernel/routine_graph.cpp
  kernel/strided_output.cpp
  kernel/tiles.cpp
  operations/operations.cpp
  partition/limits.cpp
  partition/sharded_layout.cpp
  partition/blocks.cpp
  partition/factor_tiles.cpp
  partition/rank_work.cpp
  partition/parts.cpp
  expressions/calls.cpp
  expressions/complex.cpp
  expressions/elementwise.cpp
  expressions/maps.cpp
  expressions/nodes.cpp
  expressions/products.cpp
  expressions/reductions.cpp
  expressions/slabs.cpp
  expressions/unsigned.cpp
  expressions/views.cpp
  fusion/kernel_formation.cpp
  fusion/flush.cpp
  fusion/fused_program.cpp
  fusion/fusion.cpp
  fusion/kernel_order.cpp
  fusion/named_kernels.cpp
  fusion/sharing.cpp
  fusion/snapshot.cpp)
shunt_order_folders(shunt_core base types settings program graph kernel expressions operations partition fusion)

# The table of operations is made from the files that define them.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} operations/*.hpp)
foreach(header ${headers})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
  string(APPEND includes "#include \"${header}\"\n")
  file(STRINGS ${PROJECT_SOURCE_DIR}/${header} lines REGEX "^inline constexpr Operation ")
  string(REGEX MATCHALL "constexpr Operation [a-z0-9_]+" found "${lines}")
  list(TRANSFORM found REPLACE "constexpr Operation " "&")
  list(APPEND operations ${found})
endforeach()
list(JOIN operations ", " operations)
file(CONFIGURE OUTPUT table/operation_table.hpp CONTENT [[
@includes@
namespace shunt::routines {
inline constexpr const Operation* all_operations[]{@operations@};
}
namespace shunt {
using routines::all_operations;
}
]])
target_include_directories(shunt_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/table)

target_include_directories(shunt_core PUBLIC abi)
target_link_libraries(shunt_core PUBLIC Boost::headers fmt::fmt)
