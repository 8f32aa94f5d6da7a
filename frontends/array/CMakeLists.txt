shunt_add_layer(shunt_array access.cpp array.cpp attention.cpp bridge.cpp call.cpp contractions.cpp creation.cpp decompositions.cpp
  elementwise.cpp fft.cpp joining.cpp matrices.cpp matrix_functions.cpp running_products.cpp searching.cpp selecting.cpp signal.cpp sparse.cpp strided.cpp
  linalg.cpp npy.cpp npy_header.cpp printing.cpp random.cpp ranges.cpp rearranging.cpp reductions.cpp sharding.cpp shifting.cpp slicing.cpp sorting.cpp
  taking.cpp tracing/blocks.cpp tracing/calls.cpp tracing/checked_loops.cpp tracing/formula.cpp tracing/local_array.cpp tracing/loops.cpp
  tracing/outline.cpp tracing/tables.cpp tracing/trace.cpp tracing/variables.cpp views.cpp)
target_link_libraries(shunt_array PUBLIC shunt_runtime)
