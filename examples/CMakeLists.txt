add_executable(black_scholes black_scholes.cpp)
target_link_libraries(black_scholes PRIVATE shunt::shunt)
set_target_properties(black_scholes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
