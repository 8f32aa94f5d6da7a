set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

# An unchanged program: it knows nothing of shunt.
add_executable(bench_dgemm dgemm.c)
target_link_libraries(bench_dgemm PRIVATE ${SHUNT_OPENBLAS} m)

add_executable(bench_black_scholes black_scholes.cpp)
target_include_directories(bench_black_scholes PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench_black_scholes PRIVATE shunt::shunt)

add_executable(bench_routines routines.cpp)
target_link_libraries(bench_routines PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_executable(bench_arrays arrays.cpp arrays_on_device.cpp arrays_on_host.cpp)
target_include_directories(bench_arrays PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench_arrays PRIVATE shunt::shunt TBB::tbb)

add_executable(bench_time_steps time_steps.cpp)
target_link_libraries(bench_time_steps PRIVATE shunt::shunt)

add_executable(bench_planner planner.cpp)
target_link_libraries(bench_planner PRIVATE shunt_planner)

add_executable(bench_survival survival.cpp)
target_link_libraries(bench_survival PRIVATE shunt::shunt)

add_executable(bench_regression regression.cpp)
target_link_libraries(bench_regression PRIVATE shunt::shunt)

add_executable(bench_shards shards.cpp)
target_link_libraries(bench_shards PRIVATE shunt::shunt)

add_executable(bench_scaling scaling.cpp)
target_link_libraries(bench_scaling PRIVATE shunt_runtime)

if(SHUNT_HAS_MPI)
  add_executable(bench_ranks ranks.cpp)
  target_link_libraries(bench_ranks PRIVATE shunt::mpi)
endif()

if(TARGET shunt_example_loops)
  add_executable(bench_loops loops.cpp)
  target_link_libraries(bench_loops PRIVATE shunt_example_loops)
  add_executable(bench_cases cases.cpp)
  target_link_libraries(bench_cases PRIVATE shunt_example_loops)
endif()

if(SHUNT_HAS_CUDA)
  add_executable(bench_cuda_graphs cuda_graphs.cpp)
  target_include_directories(bench_cuda_graphs SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(bench_cuda_graphs PRIVATE shunt::plugin ${CMAKE_DL_LIBS})
endif()

shunt_install_programs(bench)
install(PROGRAMS shunt-bench DESTINATION bin COMPONENT bench)
