set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

foreach(example attention black_scholes heat kmeans logistic_regression monte_carlo nbody)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE shunt::shunt)
endforeach()

if(SHUNT_HAS_MPI)
  add_executable(tensor_parallel tensor_parallel.cpp)
  target_link_libraries(tensor_parallel PRIVATE shunt::mpi)
endif()

# These stand beside OpenMP loops. Mandelbrot's two agree to the bit, unless a product and a sum are contracted.
find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  add_library(shunt_example_loops INTERFACE)
  target_include_directories(shunt_example_loops INTERFACE .)
  target_compile_options(shunt_example_loops INTERFACE -O3 -ffp-contract=off)
  target_link_libraries(shunt_example_loops INTERFACE shunt::shunt OpenMP::OpenMP_CXX)
  foreach(example bootstrap mandelbrot metropolis particles)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE shunt_example_loops)
  endforeach()
endif()

# The rest know nothing of shunt. Each is built if what it needs is there.
find_library(SHUNT_SYSTEM_BLAS blas)
find_library(SHUNT_SYSTEM_LAPACK lapack)
find_library(SHUNT_SYSTEM_LAPACKE lapacke)

find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND AND SHUNT_SYSTEM_BLAS AND SHUNT_SYSTEM_LAPACKE)
  add_executable(portfolio portfolio.cpp)
  target_compile_definitions(portfolio PRIVATE EIGEN_USE_BLAS EIGEN_USE_LAPACKE)
  target_link_libraries(portfolio PRIVATE Eigen3::Eigen ${SHUNT_SYSTEM_LAPACKE} ${SHUNT_SYSTEM_BLAS})
endif()

# Enabling the language would hand it the flags that are meant for C and C++.
find_program(SHUNT_GFORTRAN gfortran)
if(SHUNT_GFORTRAN AND SHUNT_SYSTEM_LAPACK)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/normal_modes)
  add_custom_command(OUTPUT ${program} DEPENDS normal_modes.f90 VERBATIM
    COMMAND ${SHUNT_GFORTRAN} -O2 -std=f2018 -Wall $<$<BOOL:${SHUNT_WARNINGS_AS_ERRORS}>:-Werror>
            ${CMAKE_CURRENT_SOURCE_DIR}/normal_modes.f90 ${SHUNT_SYSTEM_LAPACK} -o ${program} COMMAND_EXPAND_LISTS)
  add_custom_target(example_normal_modes ALL DEPENDS ${program})
  install(PROGRAMS ${program} DESTINATION lib/shunt/examples COMPONENT bench)
endif()

shunt_install_programs(examples)
install(DIRECTORY numpy DESTINATION lib/shunt/examples COMPONENT bench PATTERN __pycache__ EXCLUDE)
