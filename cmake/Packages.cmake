# The tarball brings the libraries that a GPU host is likely to lack. The .deb depends on Debian's instead.
# OpenBLAS is in neither: the other machine's own knows its CPU best.
set(bundled tbb fmt xxhash hwloc)
if(SHUNT_HAS_OPENCL)
  list(APPEND bundled clblast)
endif()
# A wheel needs no package of the system's at all.
if(SKBUILD)
  list(APPEND bundled libudev.so.1)
  if(SHUNT_HAS_OPENCL)
    list(APPEND bundled OpenCL)
  endif()
endif()
foreach(name ${bundled})
  find_library(SHUNT_BUNDLED_${name} ${name})
  mark_as_advanced(SHUNT_BUNDLED_${name})
  install(CODE "set(library [[${SHUNT_BUNDLED_${name}}]])
                set(objdump [[${CMAKE_OBJDUMP}]])
                include([[${CMAKE_CURRENT_LIST_DIR}/Bundle.cmake]])" COMPONENT bundled EXCLUDE_FROM_ALL)
endforeach()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME shunt-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR "The shunt authors")
set(CPACK_PACKAGE_DESCRIPTION "shunt measures a machine's CPU, GPUs and buses, and offloads the NumPy, BLAS and
LAPACK work of unchanged programs, and that of its own arrays.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/PackageContents.cmake)
set(CPACK_SHUNT_BUILD_DIR ${PROJECT_BINARY_DIR})
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER ${CPACK_PACKAGE_VENDOR})
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# The first three are for OpenCL and MPI, and the rest for shunt-bench and the programs that it runs.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libclblast1, openmpi-bin, libopenmpi-dev, python3-numpy, libgomp1, libgfortran5, liblapacke")
include(CPack)
