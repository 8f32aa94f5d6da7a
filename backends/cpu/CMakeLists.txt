include(CheckLibraryExists)

set(tasks tasks.cpp)
if(SHUNT_SANITIZE STREQUAL "thread")
  set(tasks tasks_on_threads.cpp)
endif()
shunt_add_layer(shunt_backend_cpu
  backend.cpp block_evaluator.cpp block_program.cpp csr_product.cpp cumulative_sum.cpp decode_attention.cpp dispatch.cpp fused.cpp gemm_batched.cpp
  host.cpp host_facts.cpp index_runs.cpp lanes/lane_evaluator.cpp lanes/lane_program.cpp lanes/step_facts.cpp lanes/sum_in_lanes.cpp
  large_stack.cpp openblas.cpp routines.cpp scatter_add.cpp sources.cpp ${tasks} topk.cpp)
target_link_libraries(shunt_backend_cpu PUBLIC shunt::plugin Boost::headers PRIVATE TBB::tbb ${CMAKE_DL_LIBS})

if(SKBUILD)
  set_source_files_properties(openblas.cpp PROPERTIES COMPILE_DEFINITIONS SHUNT_IN_A_WHEEL)
endif()

include(${PROJECT_SOURCE_DIR}/cmake/Ducc.cmake)
set(ducc_sources mav.cc string_utils.cc threading.cc)
list(TRANSFORM ducc_sources PREPEND ${SHUNT_DUCC_DIR}/src/ducc0/infra/)
set_source_files_properties(${ducc_sources} PROPERTIES COMPILE_OPTIONS -w)
add_library(shunt_cpu_fft OBJECT fft/fft.cpp ${ducc_sources})
shunt_expose_folder(shunt_cpu_fft PRIVATE)
set_target_properties(shunt_cpu_fft PROPERTIES UNITY_BUILD OFF)
target_include_directories(shunt_cpu_fft SYSTEM PRIVATE ${SHUNT_DUCC_DIR}/src fft)
target_compile_definitions(shunt_cpu_fft PRIVATE DUCC0_CUSTOM_LOWLEVEL_THREADING)
target_link_libraries(shunt_cpu_fft PRIVATE shunt::plugin)
target_sources(shunt_backend_cpu PRIVATE $<TARGET_OBJECTS:shunt_cpu_fft>)

# `letter` stands for the instruction set in the names of glibc's vector functions.
function(shunt_add_instruction_set name vector_bytes letter)
  set(target shunt_cpu_${name})
  add_library(${target} OBJECT simd/attend.cpp simd/chains.cpp simd/mathematics.cpp simd/packing.cpp simd/philox.cpp
    simd/reducers.cpp simd/steps.cpp simd/updates.cpp)
  shunt_expose_folder(${target} PRIVATE)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${target} PRIVATE shunt::plugin shunt_backend_functions)
  target_compile_definitions(${target} PRIVATE SHUNT_ISA=${name} SHUNT_VECTOR_BYTES=${vector_bytes})
  # None of these changes a result. Without the two -fno flags, sqrt and selections do not vectorise.
  target_compile_options(${target} PRIVATE -fno-math-errno -fno-trapping-math -fopenmp-simd -ffp-contract=off ${ARGN})
  if(NOT SHUNT_SANITIZE)
    target_compile_options(${target} PRIVATE -O3)
  endif()
  target_sources(shunt_backend_cpu PRIVATE $<TARGET_OBJECTS:${target}>)

  math(EXPR floats "${vector_bytes} / 4")
  math(EXPR doubles "${vector_bytes} / 8")
  # It came with the last of those that we use: in glibc 2.35 for x86, and 2.40 for Arm.
  check_library_exists(mvec _ZGV${letter}N${doubles}vv_hypot "" SHUNT_HAS_LIBMVEC_${name})
  if(SHUNT_HAS_LIBMVEC_${name})
    target_compile_definitions(${target} PRIVATE
      SHUNT_LIBMVEC_FLOATS="_ZGV${letter}N${floats}" SHUNT_LIBMVEC_DOUBLES="_ZGV${letter}N${doubles}")
    target_link_libraries(shunt_backend_cpu PRIVATE mvec)
  endif()
endfunction()

set_source_files_properties(simd/attend.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  shunt_add_instruction_set(baseline 16 b)
  shunt_add_instruction_set(avx2 32 d -mavx2 -mfma)
  shunt_add_instruction_set(avx512 64 e -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma -mprefer-vector-width=512)
else()
  shunt_add_instruction_set(baseline 16 n)
endif()
