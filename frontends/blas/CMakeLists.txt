shunt_add_layer(shunt_blas
  call.cpp eigenvalue_order.cpp front_end.cpp routine_check.cpp linpack.cpp lowering.cpp orientation.cpp
  original.cpp precedent.cpp sampling.cpp thread_limit.cpp validity.cpp)
target_link_libraries(shunt_blas PUBLIC shunt_runtime PRIVATE PkgConfig::xxhash)

# It is loaded into every process under `shunt run`, so it needs only libc. It sees the headers of the core, but
# links none of its code.
add_library(shunt_preload SHARED call.cpp precedent.cpp validity.cpp
  preload/bindings.cpp preload/counts.cpp preload/runtime_loader.cpp preload/lapacke.cpp preload/modules.cpp preload/probes.cpp
  preload/symbols.cpp preload/dispatch.cpp preload/imports.cpp preload/python.cpp
  preload/aliases.cpp preload/fixed_entries.cpp)
set_source_files_properties(preload/probes.cpp PROPERTIES COMPILE_OPTIONS -O2)
shunt_expose_folder(shunt_preload PRIVATE)
target_include_directories(shunt_preload PRIVATE $<TARGET_PROPERTY:shunt_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(shunt_preload SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
target_compile_definitions(shunt_preload PRIVATE SHUNT_RUNTIME_LIBRARY="$<TARGET_SONAME_FILE_NAME:shunt>")
target_compile_options(shunt_preload PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all -fasynchronous-unwind-tables
                       -ftls-model=initial-exec)
target_link_options(shunt_preload
  PRIVATE -fno-sanitize=all LINKER:-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map
  # The linker sees none of its routines, and would drop it.
  INTERFACE LINKER:--no-as-needed)
target_link_libraries(shunt_preload PRIVATE Boost::headers Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(shunt_preload PROPERTIES
  UNITY_BUILD OFF LINKER_LANGUAGE C EXPORT_NAME preload INSTALL_RPATH "$ORIGIN")
