# libFuzzer comes with Clang. Elsewhere the targets are only compiled for the linter.
set(targets cache_entry npy_header profile settings)
if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND SHUNT_SANITIZE MATCHES address))
  list(TRANSFORM targets APPEND .cpp)
  add_library(shunt_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${targets})
  target_link_libraries(shunt_fuzz_sources PRIVATE shunt_array)
  set_target_properties(shunt_fuzz_sources PROPERTIES UNITY_BUILD OFF)
  return()
endif()

# Only the parsers guide the search, so the other tests are not slowed.
foreach(parser core/settings/options.cpp frontends/array/npy_header.cpp runtime/profile/kernel_cache.cpp runtime/profile/profile_json.cpp)
  string(REGEX MATCH "^(frontends/)?[^/]+" folder ${parser})
  set_source_files_properties(${PROJECT_SOURCE_DIR}/${parser} DIRECTORY ${PROJECT_SOURCE_DIR}/${folder}
    PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endforeach()

foreach(target ${targets})
  add_executable(fuzz_${target} ${target}.cpp)
  target_link_libraries(fuzz_${target} PRIVATE shunt_array)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  add_dependencies(shunt_tests_in_process fuzz_${target})
  # It adds what it finds to the first folder.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target})
  add_test(NAME fuzz_${target}
    COMMAND fuzz_${target} -seed=1 -runs=20000 -max_total_time=10 ${target} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${target})
endforeach()
