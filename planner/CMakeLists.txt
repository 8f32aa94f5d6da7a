shunt_add_layer(shunt_planner cost_model.cpp plan.cpp profile.cpp)
target_link_libraries(shunt_planner PUBLIC shunt_core)
