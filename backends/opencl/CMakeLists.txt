shunt_add_plugin(shunt_opencl backend.cpp blas.cpp compiler.cpp device.cpp fft.cpp fingerprint.cpp)
# VkFFT is 30,000 lines that print kernels, which gain nothing from being optimised.
set_source_files_properties(fft.cpp PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")
shunt_expose_folder(shunt_opencl PRIVATE)
target_include_directories(shunt_opencl SYSTEM PRIVATE ${SHUNT_CLBLAST_INCLUDE_DIR} ${SHUNT_VKFFT_INCLUDE_DIR})
target_compile_definitions(shunt_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(shunt_opencl PRIVATE shunt_backend_source OpenCL::OpenCL ${CMAKE_DL_LIBS})
