shunt_add_layer(shunt_runtime
  os/at_once.cpp
  os/core_use.cpp
  os/descriptor.cpp
  os/files.cpp
  os/fork_join.cpp
  os/topology.cpp
  os/limits.cpp
  os/process.cpp
  os/rank_cores.cpp
  os/scheduler.cpp
  trace/kernel_log.cpp
  trace/timeline.cpp
  memory/borrowed_memory.cpp
  memory/copy_threads.cpp
  memory/host_memory.cpp
  memory/memory_copy.cpp
  memory/pool.cpp
  memory/target.cpp
  user_files/mapped_files.cpp
  user_files/user_files.cpp
  profile/host_services.cpp
  profile/kernel_cache.cpp
  profile/loop_history.cpp
  profile/performance_history.cpp
  profile/profile_json.cpp
  transfer/pipeline.cpp
  transfer/pipelines.cpp
  transfer/streaming.cpp
  transfer/tiling.cpp
  transfer/transfers.cpp
  device/device.cpp
  device/device_ring.cpp
  device/downloads.cpp
  device/failures.cpp
  device/lineage.cpp
  device/mover.cpp
  device/one_off_costs.cpp
  device/recorder.cpp
  device/residents.cpp
  device/storage.cpp
  inventory/host_operations.cpp
  inventory/inventory.cpp
  inventory/machine_files.cpp
  inventory/platform.cpp
  inventory/leases.cpp
  inventory/selection.cpp
  calibrate/calibration.cpp
  calibrate/calibrator.cpp
  calibrate/links.cpp
  calibrate/operation_rates.cpp
  place/candidates.cpp
  place/crossovers.cpp
  place/explanation.cpp
  place/placement.cpp
  place/placement_cache.cpp
  place/uploads.cpp
  place/warm_ups.cpp
  place/what_if.cpp
  check/host_matrix.cpp
  check/spectral_check.cpp
  schedule/device_run.cpp
  schedule/graph_run.cpp
  schedule/graph_values.cpp
  schedule/kernel_runner.cpp
  schedule/launch_batch.cpp
  schedule/merges.cpp
  schedule/small_updates.cpp
  schedule/recovery.cpp
  schedule/result_rules.cpp
  schedule/run_log.cpp
  schedule/sharded_run.cpp
  schedule/split_run.cpp
  schedule/tiled_run.cpp
  report/advice.cpp
  report/report.cpp
  report/report_files.cpp
  report/report_page.cpp
  report/report_text.cpp
  evaluate/array_evaluator.cpp
  evaluate/background.cpp
  evaluate/exchange.cpp
  evaluate/reset.cpp
  evaluate/runtime.cpp
  evaluate/sharding.cpp
  tune/kernel_benchmark.cpp
  tune/tuner.cpp
  api/api.cpp
  api/health.cpp)
shunt_order_folders(shunt_runtime os trace memory user_files profile transfer device inventory calibrate place check
  schedule report evaluate tune api)
target_link_libraries(shunt_runtime
  PUBLIC shunt_core shunt_planner shunt_plugins Threads::Threads
  PRIVATE shunt_conformance nlohmann_json::nlohmann_json PkgConfig::hwloc PkgConfig::xxhash
  INTERFACE $<LINK_ONLY:shunt_backend_cpu>)
set_source_files_properties(inventory/selection.cpp PROPERTIES
  COMPILE_DEFINITIONS "SHUNT_PLUGINS_LEFT_OUT=\"${SHUNT_PLUGINS_LEFT_OUT}\"")

# The machines that `shunt run --what-if` knows by name.
file(GLOB profiles CONFIGURE_DEPENDS profiles/*.json)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/shunt/profiles)
foreach(profile ${profiles})
  configure_file(${profile} ${PROJECT_BINARY_DIR}/lib/shunt/profiles/ COPYONLY)
endforeach()
install(FILES ${profiles} DESTINATION lib/shunt/profiles)
