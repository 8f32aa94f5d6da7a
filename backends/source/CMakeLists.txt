# Each file of kernel source becomes a string, `text::NAME`.
file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.cl ../functions/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(texts "")
foreach(file ${kernel_files})
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND texts "inline constexpr const char* ${name} = R\"kernel(${text})kernel\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/kernel_texts.hpp @ONLY
  CONTENT "#pragma once\nnamespace shunt::source::text {\n@texts@}\n")

shunt_add_layer(shunt_backend_source cumulative_sum.cpp decode_attention.cpp fft_staging.cpp fused_launches.cpp fused_parameters.cpp
  fused_printer.cpp fused_variant.cpp job.cpp scatter_add.cpp shortcuts.cpp statement_printer.cpp step_printer.cpp
  substitution.cpp topk.cpp warm_up.cpp)
target_include_directories(shunt_backend_source SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(shunt_backend_source PUBLIC shunt::plugin)
# Each generator gives its parts the same names.
set_target_properties(shunt_backend_source PROPERTIES UNITY_BUILD OFF)
