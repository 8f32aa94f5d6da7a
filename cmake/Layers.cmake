# The source root is on no include path. Each target gets a folder that holds a link to its own sources
# alone, so `#include "planner/plan.hpp"` compiles only in targets that link the planner.
function(shunt_expose_folder target scope)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/layers/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${root})
endfunction()

function(shunt_add_layer target)
  add_library(${target} STATIC ${ARGN})
  shunt_expose_folder(${target} PUBLIC)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(${target} PUBLIC include)
  endif()
  target_compile_definitions(${target} PRIVATE SHUNT_VERSION="${PROJECT_VERSION}")
endfunction()

# The build fails if a file in one of these sub-folders includes one from a later sub-folder. Include paths cannot
# see to that, since files of several are compiled in one batch.
function(shunt_order_folders target)
  list(TRANSFORM ARGN REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/\\0/*pp" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckFolderOrder.cmake)
  list(JOIN ARGN "," order)
  add_custom_command(OUTPUT folder_order.checked DEPENDS ${files} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} -DORDER=${order} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch folder_order.checked)
  target_sources(${target} PRIVATE folder_order.checked)
endfunction()

function(shunt_add_plugin target)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE shunt::plugin)
  target_compile_definitions(${target} PRIVATE SHUNT_VERSION="${PROJECT_VERSION}")
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/shunt/plugins
    INSTALL_RPATH "$ORIGIN/../..;$ORIGIN/../bundled")
  # The standard library's templates would otherwise be visible.
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/backends/exports.map)
  install(TARGETS ${target} LIBRARY DESTINATION lib/shunt/plugins)
endfunction()
