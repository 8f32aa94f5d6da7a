add_subdirectory(array)
add_subdirectory(blas)
add_subdirectory(cli)
add_subdirectory(device_process)
add_subdirectory(numpy)

# The one library that users link and that the preload opens. It takes these layers whole, because nothing
# inside it calls their public functions.
add_library(shunt SHARED)
add_library(shunt::shunt ALIAS shunt)
foreach(layer shunt_array shunt_blas shunt_numpy shunt_runtime shunt_core)
  target_sources(shunt PRIVATE $<TARGET_OBJECTS:${layer}>)
  target_link_libraries(shunt PRIVATE ${layer})
endforeach()
target_compile_features(shunt PUBLIC cxx_std_20)
target_include_directories(shunt INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/abi>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/array/include>
  $<INSTALL_INTERFACE:include>)
# Its threads and exit handlers would not survive unloading.
target_link_options(shunt PRIVATE LINKER:-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(shunt PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LINKER_LANGUAGE CXX)
# A wheel can hold no links, and would have a copy for each name.
if(NOT SKBUILD)
  set_target_properties(shunt PROPERTIES VERSION ${PROJECT_VERSION})
endif()

if(SHUNT_HAS_MPI)
  add_subdirectory(mpi)
endif()

if(SHUNT_HAS_PYTHON)
  add_subdirectory(python)
endif()

# All that `shunt run` needs at run time.
add_custom_target(shunt_programs DEPENDS shunt shunt_cli shunt_device_process shunt_preload
  $<TARGET_NAME_IF_EXISTS:shunt_cuda> $<TARGET_NAME_IF_EXISTS:shunt_opencl> $<TARGET_NAME_IF_EXISTS:shunt_python>
  $<TARGET_NAME_IF_EXISTS:shunt_numpy_hooks>)
