include(CMakePackageConfigHelpers)

# Always `lib`, never `lib64`: the parts find each other by relative paths.
install(TARGETS shunt shunt_plugin shunt_preload EXPORT shunt LIBRARY DESTINATION lib)
install(TARGETS shunt_cli RUNTIME DESTINATION bin)
install(DIRECTORY core/abi/ core/include/ plugins/include/ runtime/include/ frontends/array/include/
        DESTINATION include)

install(EXPORT shunt NAMESPACE shunt:: FILE shuntTargets.cmake DESTINATION lib/cmake/shunt)
if(SHUNT_HAS_MPI)
  install(TARGETS shunt_mpi EXPORT shunt_mpi LIBRARY DESTINATION lib)
  install(DIRECTORY frontends/mpi/include/ DESTINATION include)
  install(EXPORT shunt_mpi NAMESPACE shunt:: FILE shuntMpiTargets.cmake DESTINATION lib/cmake/shunt)
endif()
write_basic_package_version_file(shuntConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/shuntConfig.cmake ${PROJECT_BINARY_DIR}/shuntConfigVersion.cmake DESTINATION lib/cmake/shunt)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/doc/shunt)
install(DIRECTORY docs DESTINATION share/doc/shunt)

# A user who cannot write to the tree would compile these in every process. pip compiles a wheel's itself.
# Hashes stay valid when a copy of the tree has other times.
if(SHUNT_HAS_PYTHON AND NOT SKBUILD)
  install(CODE "set(python [[${Python3_EXECUTABLE}]])")
  install(CODE [[execute_process(COMMAND "${python}" -I -m compileall -q --invalidation-mode checked-hash startup python
    WORKING_DIRECTORY "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/shunt")]])
endif()

# Installs this folder's programs, and the scripts beside them, for the benchmarks.
function(shunt_install_programs folder)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL EXECUTABLE)
      set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../..;$ORIGIN/../bundled")
      install(TARGETS ${target} RUNTIME DESTINATION lib/shunt/${folder} COMPONENT bench)
    endif()
  endforeach()
  file(GLOB scripts CONFIGURE_DEPENDS *.py *.R *.m *.cu)
  install(FILES ${scripts} DESTINATION lib/shunt/${folder} COMPONENT bench)
endfunction()
