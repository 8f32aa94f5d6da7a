set(sampler_sources elf_file languages proc python_stacks sampled_process sampler thread_samples totals)
list(TRANSFORM sampler_sources REPLACE ".+" "sampler/\\0.cpp")
add_library(shunt_sampler STATIC ${sampler_sources})
shunt_expose_folder(shunt_sampler PUBLIC)
target_link_libraries(shunt_sampler PUBLIC shunt_runtime)

add_executable(shunt_cli cache.cpp check.cpp check_job.cpp child.cpp conformance_report.cpp conformance_run.cpp devices.cpp
               main.cpp preload.cpp profile.cpp profile_changes.cpp run.cpp settings.cpp tune.cpp)
shunt_expose_folder(shunt_cli PRIVATE)
target_link_libraries(shunt_cli PRIVATE shunt_conformance shunt_runtime shunt_sampler CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(shunt_cli PRIVATE SHUNT_VERSION="${PROJECT_VERSION}" SHUNT_PLUGINS_LEFT_OUT="${SHUNT_PLUGINS_LEFT_OUT}"
                           SHUNT_PRELOAD_LIBRARY="$<TARGET_FILE_NAME:shunt_preload>")
set_target_properties(shunt_cli PROPERTIES OUTPUT_NAME shunt)

# These only parse, wait and print, and optimising their libraries' templates would take long.
set_source_files_properties(check.cpp conformance_run.cpp conformance_report.cpp PROPERTIES COMPILE_OPTIONS -O0)
