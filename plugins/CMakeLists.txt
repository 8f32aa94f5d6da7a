# All that a backend gets, ours or anyone's: two C headers and the C++ helpers.
add_library(shunt_plugin INTERFACE)
add_library(shunt::plugin ALIAS shunt_plugin)
set_target_properties(shunt_plugin PROPERTIES EXPORT_NAME plugin)
# A project that enables only C has no C++ compiler to ask a standard of.
target_compile_features(shunt_plugin INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_link_libraries(shunt_plugin INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(shunt_plugin INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/abi>
  $<INSTALL_INTERFACE:include>)

shunt_add_layer(shunt_plugins loader.cpp open_device.cpp own_threads.cpp plugin.cpp plugin_operation.cpp signals.cpp
  watchdog.cpp process/attach.cpp process/channel.cpp process/connection.cpp process/device_process.cpp process/protocol.cpp
  process/proxy.cpp process/proxy_device.cpp process/server.cpp process/spawn.cpp process/staging.cpp)
target_link_libraries(shunt_plugins PUBLIC shunt_core shunt::plugin Threads::Threads PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_compile_definitions(shunt_plugins PRIVATE BOOST_DLL_USE_STD_FS)

add_subdirectory(conformance)
