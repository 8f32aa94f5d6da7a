add_library(shunt_conformance STATIC
  array_cases.cpp attention_cases.cpp batched_cases.cpp blas_cases.cpp call.cpp evaluator.cpp hard_matrices.cpp
  judge.cpp lapack_cases.cpp matrix.cpp numbers.cpp orthogonal_problems.cpp plugin_cases.cpp program.cpp
  program_cases.cpp rig.cpp statement_cases.cpp step_cases.cpp steps.cpp suite.cpp transform_cases.cpp
  probes/copies.cpp probes/errors.cpp probes/leaks.cpp probes/queues.cpp)
target_link_libraries(shunt_conformance PUBLIC shunt_plugins Threads::Threads)
# The reference rounds each step by itself. Optimising it further would cost more time to build than it saves.
target_compile_options(shunt_conformance PRIVATE -ffp-contract=off $<$<CONFIG:Release>:-O1>)
