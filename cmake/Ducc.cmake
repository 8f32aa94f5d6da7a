# The CPU's Fourier transforms are DUCC's. No distribution has its headers, so they come from its source package on PyPI.
# Only files under its BSD licence are used.
set(ducc ducc0-0.42.0)
set(SHUNT_DUCC_DIR ${PROJECT_BINARY_DIR}/${ducc} CACHE PATH "The unpacked source of ${ducc}. pip fetches it if it is absent")
if(NOT EXISTS ${SHUNT_DUCC_DIR}/src/ducc0/fft/fft.h)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  string(REPLACE - == requirement ${ducc})
  # A build that pip has started hides pip itself through these two.
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE
    ${Python3_EXECUTABLE} -m pip download --quiet --disable-pip-version-check --no-deps --no-binary ducc0 --dest ${PROJECT_BINARY_DIR} ${requirement}
    RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "pip could not fetch ${requirement}. Unpack its source yourself, and name the folder in SHUNT_DUCC_DIR.")
  endif()
  file(SHA256 ${PROJECT_BINARY_DIR}/${ducc}.tar.gz found)
  if(NOT found STREQUAL 4e11c59b53a43355b053aebb2a62ee16eebeed026575f7d216cf09d437ce52ef)
    message(FATAL_ERROR "${ducc}.tar.gz is not the file that shunt was tested with: its SHA-256 is ${found}.")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${PROJECT_BINARY_DIR}/${ducc}.tar.gz DESTINATION ${PROJECT_BINARY_DIR})
  set(SHUNT_DUCC_DIR ${PROJECT_BINARY_DIR}/${ducc})
endif()

# Its licence stands at the top of each file, and goes with each binary.
file(READ ${SHUNT_DUCC_DIR}/src/ducc0/fft/fft.h licence LIMIT 4096)
string(REGEX REPLACE "DAMAGE\\..*" "DAMAGE.\n*/\n" licence "${licence}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/ducc.txt CONTENT "${licence}" @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ducc.txt DESTINATION share/doc/shunt/bundled)
