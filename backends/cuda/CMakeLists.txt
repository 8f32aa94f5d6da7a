# The CUDA libraries are opened at run time: together they take longer to load than most programs run.
shunt_add_layer(shunt_cuda_compiler compiler.cpp error_function.cpp toolkit.cpp)
target_include_directories(shunt_cuda_compiler SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(shunt_cuda_compiler PUBLIC shunt_backend_source ${CMAKE_DL_LIBS})
cmake_path(GET CUDA_nvrtc_LIBRARY PARENT_PATH toolkit_libraries)
target_compile_definitions(shunt_cuda_compiler PUBLIC SHUNT_CUDA_LIBRARY_DIR="${toolkit_libraries}")

shunt_add_plugin(shunt_cuda backend.cpp blas.cpp cusolver.cpp device.cpp driver.cpp fft.cpp indefinite_solve.cpp
  lapack.cpp launcher.cpp peers.cpp sparse.cpp)
target_link_libraries(shunt_cuda PRIVATE shunt_cuda_compiler)
# Each library has its own `check`, which would hide the others.
set_target_properties(shunt_cuda PROPERTIES UNITY_BUILD OFF)
