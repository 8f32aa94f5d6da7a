shunt_add_layer(shunt_array access.cpp array.cpp attention.cpp bridge.cpp call.cpp creation.cpp elementwise.cpp fft.cpp joining.cpp
  npy.cpp npy_header.cpp printing.cpp random.cpp ranges.cpp rearranging.cpp reductions.cpp running_products.cpp searching.cpp
  selecting.cpp sharding.cpp shifting.cpp signal.cpp slicing.cpp sorting.cpp strided.cpp taking.cpp views.cpp
  linalg/contractions.cpp linalg/decompositions.cpp linalg/linalg.cpp linalg/matrices.cpp linalg/matrix_functions.cpp linalg/sparse.cpp
  tracing/blocks.cpp tracing/calls.cpp tracing/checked_loops.cpp tracing/formula.cpp tracing/local_array.cpp tracing/loops.cpp
  tracing/outline.cpp tracing/tables.cpp tracing/trace.cpp tracing/variables.cpp)
target_link_libraries(shunt_array PUBLIC shunt_runtime)
