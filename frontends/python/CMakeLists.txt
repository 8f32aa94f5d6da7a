# A wheel has the whole installed tree inside the package. Otherwise the package lies inside that tree.
set(package lib/shunt/python/shunt)
set(libraries ../../..)
if(SKBUILD)
  set(package .)
  set(libraries lib)
endif()

add_library(shunt_python MODULE array_functions.cpp array_object.cpp conversions.cpp exchange.cpp module.cpp objects.cpp
  runtime_functions.cpp waiting.cpp)
shunt_expose_folder(shunt_python PRIVATE)
# It sees the headers of the array library's bridge, but links only the shared library.
target_include_directories(shunt_python PRIVATE $<TARGET_PROPERTY:shunt_array,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(shunt_python SYSTEM PRIVATE ${Python3_INCLUDE_DIRS} ${SHUNT_DLPACK_INCLUDE_DIR})
target_compile_definitions(shunt_python PRIVATE Py_LIMITED_API=0x030B0000 SHUNT_VERSION="${PROJECT_VERSION}")
target_link_libraries(shunt_python PRIVATE shunt nlohmann_json::nlohmann_json)
# The interpreter has Python's functions.
target_link_options(shunt_python PRIVATE LINKER:--unresolved-symbols=ignore-all,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(shunt_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/shunt/python/shunt INSTALL_RPATH "$ORIGIN/${libraries}")
install(TARGETS shunt_python LIBRARY DESTINATION ${package})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} shunt/*.py shunt/*.pyi shunt/py.typed)
foreach(source ${sources})
  configure_file(${source} ${PROJECT_BINARY_DIR}/lib/shunt/python/${source} COPYONLY)
endforeach()
install(FILES ${sources} DESTINATION ${package})
