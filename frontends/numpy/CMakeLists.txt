shunt_add_layer(shunt_numpy blas_threads.cpp blocks.cpp formulas.cpp lowered_ufuncs.cpp lowering.cpp offload.cpp services.cpp suspects.cpp tape_offer.cpp)
target_link_libraries(shunt_numpy PUBLIC shunt_array shunt_blas)

if(NOT SHUNT_HAS_PYTHON)
  return()
endif()

# It is loaded into every Python that imports NumPy. It sees the runtime's headers, but links none of its code.
set(hooks arrays casts copies element_gather grid hook in_python indexing loops matrices measures memory module random/pcg64 random/twister reductions runtime short_cuts stacks sweep timings trial
  ufunc_call ufuncs vectors)
list(TRANSFORM hooks REPLACE ".+" "hooks/\\0.cpp")
set(statements allocations bytecode calls counted_loops downloads error_state instructions interpreter lines offers pending reach recording
  reused_temporaries watch
  functions/creation functions/elementwise functions/heavy_functions functions/rearranging functions/resident_calls
  host/arithmetic host/host_run host/schedule host/tiles)
list(TRANSFORM statements REPLACE ".+" "statements/\\0.cpp")
add_library(shunt_numpy_hooks MODULE ${hooks} ${statements})
target_include_directories(shunt_numpy_hooks PRIVATE $<TARGET_PROPERTY:shunt_numpy,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(shunt_numpy_hooks SYSTEM PRIVATE ${Python3_INCLUDE_DIRS} ${Python3_NumPy_INCLUDE_DIRS})
target_compile_definitions(shunt_numpy_hooks PRIVATE Py_LIMITED_API=0x030B0000)
# A loop must raise no floating-point flag that its elements do not.
target_compile_options(shunt_numpy_hooks PRIVATE -ftrapping-math -ffp-contract=off -fno-exceptions -fno-plt -fno-strict-aliasing -fasynchronous-unwind-tables)
target_link_libraries(shunt_numpy_hooks PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(shunt_numpy_hooks PRIVATE
  LINKER:--unresolved-symbols=ignore-all,--version-script=${PROJECT_SOURCE_DIR}/frontends/python/exports.map)
set_source_files_properties(hooks/arrays.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(startup lib/shunt/startup)
set_target_properties(shunt_numpy_hooks PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so UNITY_BUILD_BATCH_SIZE 9
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${startup}/_shunt_numpy)
install(TARGETS shunt_numpy_hooks LIBRARY DESTINATION ${startup}/_shunt_numpy)

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/startup startup/*.py)
foreach(script ${scripts})
  configure_file(startup/${script} ${PROJECT_BINARY_DIR}/${startup}/${script} COPYONLY)
  cmake_path(GET script PARENT_PATH folder)
  install(FILES startup/${script} DESTINATION ${startup}/${folder})
endforeach()
