shunt_add_layer(shunt_planner choices.cpp chunks.cpp cost_model.cpp plan.cpp profile.cpp sharded.cpp simulation.cpp
  split.cpp topology.cpp)
target_link_libraries(shunt_planner PUBLIC shunt_core)
