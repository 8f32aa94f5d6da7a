# For each way that libraries spell their routines: a small BLAS, and a library of checks that is bound to it.
function(shunt_add_spelling name prefix suffix integer)
  set(definitions PREFIX=${prefix} SUFFIX=${suffix} INTEGER=${integer})
  add_library(toy_${name} SHARED toy_blas.c)
  add_library(check_${name} MODULE check_gemm.c)
  target_compile_definitions(toy_${name} PRIVATE ${definitions})
  target_compile_definitions(check_${name} PRIVATE ${definitions})
  target_link_libraries(check_${name} PRIVATE toy_${name} m)
endfunction()

shunt_add_spelling(plain "" "" int32_t)
shunt_add_spelling(plain_wide "" "" int64_t)
shunt_add_spelling(suffixed "" 64_ int64_t)
shunt_add_spelling(scipy scipy_ "" int32_t)
shunt_add_spelling(scipy_suffixed scipy_ 64_ int64_t)

add_library(check_system MODULE check_gemm.c)
target_compile_definitions(check_system PRIVATE PREFIX= SUFFIX= INTEGER=int32_t)
find_library(SHUNT_SYSTEM_BLAS blas REQUIRED)
target_link_libraries(check_system PRIVATE ${SHUNT_SYSTEM_BLAS} m)
set_target_properties(check_system PROPERTIES SKIP_BUILD_RPATH ON)

find_library(SHUNT_SYSTEM_LAPACK lapack REQUIRED)
add_executable(escaping_handler escaping_handler.c)
target_link_libraries(escaping_handler PRIVATE ${SHUNT_SYSTEM_LAPACK})
set_target_properties(escaping_handler PROPERTIES ENABLE_EXPORTS ON SKIP_BUILD_RPATH ON)

# The same, with the preload linked in the place of LAPACK.
add_executable(linked_to_the_preload escaping_handler.c)
target_link_libraries(linked_to_the_preload PRIVATE shunt_preload)
set_target_properties(linked_to_the_preload PROPERTIES ENABLE_EXPORTS ON)
