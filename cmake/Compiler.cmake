if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# A project that takes shunt in, and names no build type, would otherwise get CPU kernels many times too slow.
add_compile_options($<$<CONFIG:>:-O3>)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The standard headers are most of each file, so this builds three times as fast. No two files of a target may
# have a private name in common.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 14)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports an overlap inside every `"text" + std::string` (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(SHUNT_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(SHUNT_SANITIZE)
  add_compile_options(-fsanitize=${SHUNT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SHUNT_SANITIZE})
  add_compile_definitions(SHUNT_SANITIZED)
else()
  # Not under a sanitizer, whose functions Clang leaves to the program.
  add_link_options(LINKER:--no-undefined)
endif()
add_link_options(LINKER:--as-needed)

# The build tree has the layout of an installed one, so shunt finds its parts in one way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# Otherwise CMake pads the path with empty entries, and each of those loads libraries from the working folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/shunt/bundled")
if(SKBUILD)
  list(APPEND CMAKE_INSTALL_RPATH "$ORIGIN/../../scipy_openblas32/lib")
  # The older kind of path also serves the libraries that the bundled ones need.
  add_link_options(LINKER:--disable-new-dtags)
endif()
