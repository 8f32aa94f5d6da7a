add_library(shunt_mpi SHARED call.cpp channel.cpp collectives.cpp communicator.cpp
  group.cpp lifetime.cpp products.cpp round.cpp)
add_library(shunt::mpi ALIAS shunt_mpi)
shunt_expose_folder(shunt_mpi PRIVATE)
target_include_directories(shunt_mpi
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE $<TARGET_PROPERTY:shunt_array,INTERFACE_INCLUDE_DIRECTORIES>)
# It reaches the runtime through the shared library alone, so that a process has one.
target_link_libraries(shunt_mpi PUBLIC shunt MPI::MPI_CXX PRIVATE shunt_core)
# Its exit handler would not survive unloading.
target_link_options(shunt_mpi PRIVATE
  LINKER:-z,nodelete,--exclude-libs=ALL,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/../exports.map)
set_target_properties(shunt_mpi PROPERTIES EXPORT_NAME mpi VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
