shunt_add_layer(shunt_core
  backlog.cpp
  cuts.cpp
  drafts.cpp
  dtype.cpp
  expressions/calls.cpp
  expressions/elementwise.cpp
  expressions/nodes.cpp
  expressions/products.cpp
  expressions/reductions.cpp
  expressions/views.cpp
  fused_program.cpp
  fusion.cpp
  kernel.cpp
  log.cpp
  named_kernels.cpp
  node.cpp
  opcodes.cpp
  operations.cpp
  options.cpp
  routine_graph.cpp
  shape.cpp
  sharing.cpp
  snapshot.cpp
  strides.cpp
  text.cpp)
target_include_directories(shunt_core PUBLIC abi)
target_link_libraries(shunt_core PUBLIC Boost::headers fmt::fmt)
