shunt_add_layer(shunt_core
  cuts.cpp
  dtype.cpp
  expressions.cpp
  fused_program.cpp
  fusion.cpp
  kernel.cpp
  log.cpp
  node.cpp
  opcodes.cpp
  operations.cpp
  options.cpp
  routine_graph.cpp
  shape.cpp
  snapshot.cpp
  strides.cpp
  text.cpp)
target_include_directories(shunt_core PUBLIC abi)
target_link_libraries(shunt_core PUBLIC fmt::fmt)
