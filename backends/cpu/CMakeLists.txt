shunt_add_layer(shunt_backend_cpu backend.cpp block_evaluator.cpp fused.cpp host_facts.cpp loops.cpp openblas.cpp
  routines.cpp)
target_link_libraries(shunt_backend_cpu PUBLIC shunt::plugin PRIVATE TBB::tbb ${CMAKE_DL_LIBS})
# Neither flag changes a result. Without them, sqrt and selections do not vectorise.
target_compile_options(shunt_backend_cpu PRIVATE -fno-math-errno -fno-trapping-math)
