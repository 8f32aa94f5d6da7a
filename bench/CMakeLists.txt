set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

# An unchanged program: it knows nothing of shunt.
add_executable(bench_dgemm dgemm.c)
target_link_libraries(bench_dgemm PRIVATE ${SHUNT_OPENBLAS} m)

add_executable(bench_black_scholes black_scholes.cpp)
target_include_directories(bench_black_scholes PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench_black_scholes PRIVATE shunt::shunt)

add_executable(bench_routines routines.cpp)
target_link_libraries(bench_routines PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
