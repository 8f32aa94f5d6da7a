find_package(GTest CONFIG REQUIRED)
find_package(Python3 COMPONENTS Interpreter)

# The tests find all that they need relative to this folder, so the tree can be moved to another machine.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_BUILD_WITH_INSTALL_RPATH OFF)

add_library(shunt_test_main STATIC main.cpp)
shunt_expose_folder(shunt_test_main PUBLIC)
target_link_libraries(shunt_test_main PUBLIC GTest::gmock)

# What the asan and tsan presets build.
add_custom_target(shunt_tests_in_process)
add_custom_target(shunt_tests_of_threads)
add_dependencies(shunt_tests_of_threads shunt_faulty shunt_frozen)
add_dependencies(shunt_tests_in_process shunt_faulty shunt_flawed shunt_frozen shunt_not_a_plugin shunt_toy)
if(SHUNT_HAS_OPENCL)
  add_dependencies(shunt_tests_in_process shunt_opencl)
endif()

function(shunt_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg THREADS "" "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${arg_SOURCES})
  target_link_libraries(${name}_tests PRIVATE shunt_test_main ${arg_LIBRARIES})
  # Optimising the tests' own code would only slow the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200)
  add_dependencies(shunt_tests_in_process ${name}_tests)
  if(arg_THREADS)
    add_dependencies(shunt_tests_of_threads ${name}_tests)
    set_tests_properties(${name} PROPERTIES LABELS threads)
  endif()
endfunction()

shunt_add_tests(core LIBRARIES shunt_core
  SOURCES core/fusion/flush_test.cpp core/program/bodies_test.cpp core/fusion/fusion_test.cpp core/kernel/operations_test.cpp core/settings/options_test.cpp
          core/partition/factor_tiles_test.cpp core/partition/ring_test.cpp)
shunt_add_tests(planner LIBRARIES shunt_planner
  SOURCES planner/joint_test.cpp planner/plan_test.cpp planner/profile_test.cpp planner/topology_test.cpp)
add_subdirectory(plugins)
shunt_add_tests(plugins LIBRARIES shunt_plugins SOURCES plugins/abi_test.cpp plugins/loader_test.cpp plugins/routines_test.cpp)
shunt_add_tests(blocking_device THREADS LIBRARIES shunt::plugin SOURCES plugins/blocking_device_test.cpp)
if(SHUNT_HAS_CUDA)
  shunt_add_tests(nvrtc LIBRARIES shunt_cuda_compiler shunt_core SOURCES backends/nvrtc_test.cpp backends/toolkit_test.cpp)
  add_library(shunt_profiler MODULE backends/profiler.cpp)
  target_include_directories(shunt_profiler SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  shunt_add_tests(nvtx LIBRARIES shunt_plugins SOURCES backends/nvtx_test.cpp)
endif()
shunt_add_tests(runtime THREADS LIBRARIES shunt_runtime
  SOURCES runtime/os/fork_join_test.cpp runtime/os/limits_test.cpp runtime/os/process_test.cpp runtime/os/scheduler_test.cpp
    runtime/profile/caches_test.cpp runtime/schedule/graph_run_test.cpp runtime/profile/performance_history_test.cpp
          runtime/schedule/joint_test.cpp runtime/device/memory_test.cpp runtime/place/placement_test.cpp runtime/schedule/programs_test.cpp
          runtime/schedule/recovery_test.cpp runtime/report/report_test.cpp runtime/schedule/shards_test.cpp
          runtime/check/spectral_check_test.cpp runtime/transfer/tiling_test.cpp runtime/transfer/transfers_test.cpp)
# By itself, since it mostly waits.
shunt_add_tests(faults THREADS LIBRARIES shunt_runtime SOURCES runtime/schedule/faults_test.cpp)
# By itself, since it names a folder of plugins before they load.
shunt_add_tests(health LIBRARIES shunt_runtime SOURCES runtime/api/health_test.cpp)
shunt_add_tests(opencl LIBRARIES shunt_core shunt::plugin SOURCES backends/opencl_test.cpp)
target_include_directories(opencl_tests PRIVATE ${PROJECT_SOURCE_DIR})
shunt_add_tests(cpu LIBRARIES shunt_backend_cpu SOURCES backends/lapack_test.cpp backends/simd_test.cpp)
if(NOT SHUNT_SANITIZE)
  add_test(NAME simd_symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:shunt_cpu_baseline>"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/backends/simd_symbols.cmake)
endif()

# Several programs, so that they run side by side: OpenCL takes long to compile their kernels.
set(array_sources api attention borrow creation elementwise indexing io linalg matmul narrow_integer random reduction
  save strided topk values wide_types)
list(TRANSFORM array_sources REPLACE ".+" "frontends/array/\\0_test.cpp")
shunt_add_tests(array LIBRARIES shunt::shunt SOURCES ${array_sources})
shunt_add_tests(time_steps LIBRARIES shunt::shunt SOURCES frontends/array/time_steps_test.cpp)
shunt_add_tests(random_graph LIBRARIES shunt::shunt SOURCES frontends/array/naive.cpp frontends/array/random_graph_test.cpp)
shunt_add_tests(loops LIBRARIES shunt::shunt
  SOURCES frontends/array/map_test.cpp frontends/array/plain_state_test.cpp frontends/array/statistics_test.cpp
          frontends/array/tracing_test.cpp)
# By themselves, since they check the peak of a pool.
shunt_add_tests(long_sum LIBRARIES shunt::shunt SOURCES frontends/array/long_sum_test.cpp)
shunt_add_tests(memory_limit LIBRARIES shunt::shunt SOURCES frontends/array/memory_limit_test.cpp)
# By themselves, since they ask for several devices.
shunt_add_tests(split LIBRARIES shunt::shunt SOURCES frontends/array/split_test.cpp)
shunt_add_tests(sharding LIBRARIES shunt::shunt SOURCES frontends/array/sharding_test.cpp)
# By itself, since it names a folder of plugins before they load.
shunt_add_tests(call LIBRARIES shunt_array SOURCES frontends/array/call_test.cpp)
if(SHUNT_SANITIZE)
  # PoCL and its LLVM leak, and are very slow here. Two programs are enough to go through the OpenCL plugin.
  set_tests_properties(memory_limit split PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
  set_tests_properties(array call health long_sum loops random_graph sharding time_steps PROPERTIES ENVIRONMENT OCL_ICD_VENDORS=/dev/null)
  # These go through billions of elements.
  set_property(TEST array APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-*ForEachPair*:*PastThirtyTwoBits*:*SlabBySlab*)
endif()

add_executable(endings frontends/array/endings.cpp)
target_link_libraries(endings PRIVATE shunt::shunt)
add_executable(npy_tool frontends/array/npy_tool.cpp)
target_link_libraries(npy_tool PRIVATE shunt::shunt)
add_library(long_loop MODULE frontends/python/long_loop.cpp)
target_link_libraries(long_loop PRIVATE shunt::shunt)

if(SHUNT_HAS_MPI)
  # test_mpi.py starts these with mpirun.
  add_executable(mpi_ranks frontends/mpi/collectives_test.cpp frontends/mpi/failures_test.cpp frontends/mpi/products_test.cpp)
  target_link_libraries(mpi_ranks PRIVATE shunt_test_main shunt::mpi)
  target_compile_options(mpi_ranks PRIVATE -O1)
  add_executable(mpi_endings frontends/mpi/endings.cpp)
  target_link_libraries(mpi_endings PRIVATE shunt::mpi)
endif()

shunt_add_tests(blas LIBRARIES shunt_blas SOURCES frontends/blas/decision_cache_test.cpp)
shunt_add_tests(timings LIBRARIES shunt_numpy
  SOURCES frontends/numpy/timings_test.cpp ${PROJECT_SOURCE_DIR}/frontends/numpy/hooks/timings.cpp)
shunt_add_tests(tape LIBRARIES shunt_numpy
  SOURCES frontends/statements/tape_test.cpp ${PROJECT_SOURCE_DIR}/frontends/numpy/statements/host/schedule.cpp)
add_subdirectory(frontends/blas)
add_subdirectory(fuzz)
if(Python3_FOUND)
  # One for each file, so that they run side by side.
  file(GLOB scripts CONFIGURE_DEPENDS frontends/*/test_*.py bench/test_*.py docs/test_*.py package/test_*.py)
  foreach(script ${scripts})
    cmake_path(GET script STEM name)
    add_test(NAME ${name} COMMAND Python3::Interpreter -B -m pytest -q ${script})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT SHUNT_TEST_TREE=${PROJECT_BINARY_DIR} LABELS processes TIMEOUT 1500)
  endforeach()
  # On PoCL this one compiles CLBlast's routines, which the later ones then find in the cache.
  set_tests_properties(test_routines PROPERTIES COST 1000)
  # Begun last, it would run alone for a minute.
  set_tests_properties(test_mpi PROPERTIES COST 500)
else()
  message(WARNING "Without Python, `shunt run` and the preload are not tested. `./dev test` installs it.")
endif()

# With its order reversed, a real folder must be refused.
add_test(NAME folder_order COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/core -DORDER=types,base
  -P ${PROJECT_SOURCE_DIR}/cmake/CheckFolderOrder.cmake)
set_tests_properties(folder_order PROPERTIES PASS_REGULAR_EXPRESSION "core/types[ \n]+comes[ \n]+before[ \n]+core/base")

add_test(NAME package COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR}
  -DWITH_MPI=${SHUNT_HAS_MPI} -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
set_tests_properties(package PROPERTIES LABELS processes)
# Never built here. It puts the sources of outside projects and of other presets into the compilation database for the linter.
set(example_plugins dsp/dsp.cpp dsp/filter.cpp dsp/fir.cpp fpga/fpga.c)
list(TRANSFORM example_plugins PREPEND ${PROJECT_SOURCE_DIR}/examples/plugins/)
add_library(shunt_package_sources OBJECT EXCLUDE_FROM_ALL package/plugin.cpp package/user.cpp ${example_plugins}
  ${PROJECT_SOURCE_DIR}/backends/cpu/tasks_on_threads.cpp)
set_target_properties(shunt_package_sources PROPERTIES UNITY_BUILD OFF)
target_compile_options(shunt_package_sources PRIVATE $<$<COMPILE_LANGUAGE:C>:-Wno-unused-parameter>)
target_link_libraries(shunt_package_sources PRIVATE shunt::shunt shunt_backend_cpu)
if(SHUNT_HAS_MPI)
  target_sources(shunt_package_sources PRIVATE package/ranks.cpp)
  target_link_libraries(shunt_package_sources PRIVATE shunt::mpi)
endif()
