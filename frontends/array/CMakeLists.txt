shunt_add_layer(shunt_array access.cpp array.cpp functions.cpp)
target_link_libraries(shunt_array PUBLIC shunt_runtime)
