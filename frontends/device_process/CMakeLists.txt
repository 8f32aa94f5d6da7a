add_executable(shunt_device_process main.cpp)
target_link_libraries(shunt_device_process PRIVATE shunt_runtime)
# A program waits for it to load, so it keeps only the few parts of the runtime that it calls.
target_link_options(shunt_device_process PRIVATE LINKER:--gc-sections,--as-needed)
set_target_properties(shunt_device_process PROPERTIES OUTPUT_NAME shunt-device
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/shunt INSTALL_RPATH "$ORIGIN/bundled")
install(TARGETS shunt_device_process RUNTIME DESTINATION lib/shunt)
