shunt_add_layer(shunt_runtime
  api.cpp
  at_once.cpp
  borrowed_memory.cpp
  calibration.cpp
  candidates.cpp
  copy_crew.cpp
  crossovers.cpp
  descriptor.cpp
  device.cpp
  device_ring.cpp
  downloads.cpp
  executor.cpp
  executor_checks.cpp
  executor_jointly.cpp
  executor_on_device.cpp
  experience.cpp
  explanation.cpp
  files.cpp
  health.cpp
  host_matrix.cpp
  host_memory.cpp
  host_operations.cpp
  host_services.cpp
  inventory.cpp
  kernel_cache.cpp
  kernel_log.cpp
  launch_batch.cpp
  links.cpp
  machine_files.cpp
  mapped_files.cpp
  memory_copy.cpp
  merges.cpp
  mover.cpp
  operation_rates.cpp
  patches.cpp
  pipeline.cpp
  placement.cpp
  placement_memory.cpp
  platform.cpp
  pool.cpp
  process.cpp
  profile_json.cpp
  provenance.cpp
  purchases.cpp
  rank_cores.cpp
  recorder.cpp
  recovery.cpp
  rehearsal.cpp
  report.cpp
  report_files.cpp
  report_page.cpp
  report_text.cpp
  reset.cpp
  residents.cpp
  runtime.cpp
  selection.cpp
  sharded_run.cpp
  sharding.cpp
  spectral_check.cpp
  split_run.cpp
  storage.cpp
  streaming.cpp
  survey.cpp
  tiled_run.cpp
  tiling.cpp
  timeline.cpp
  transfers.cpp
  tuner.cpp
  uploads.cpp
  user_files.cpp
  what_if.cpp)
target_link_libraries(shunt_runtime
  PUBLIC shunt_core shunt_planner shunt_plugins Threads::Threads
  PRIVATE shunt_conformance nlohmann_json::nlohmann_json PkgConfig::xxhash
  INTERFACE $<LINK_ONLY:shunt_backend_cpu>)
set_source_files_properties(selection.cpp PROPERTIES
  COMPILE_DEFINITIONS "SHUNT_PLUGINS_LEFT_OUT=\"${SHUNT_PLUGINS_LEFT_OUT}\"")

# The machines that `shunt run --what-if` knows by name.
file(GLOB profiles CONFIGURE_DEPENDS profiles/*.json)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/shunt/profiles)
foreach(profile ${profiles})
  configure_file(${profile} ${PROJECT_BINARY_DIR}/lib/shunt/profiles/ COPYONLY)
endforeach()
install(FILES ${profiles} DESTINATION lib/shunt/profiles)
