shunt_add_layer(shunt_backend_source launches.cpp parameters.cpp printer.cpp warm_up.cpp)
target_link_libraries(shunt_backend_source PUBLIC shunt::plugin)
