# The linker keeps one copy of a weak symbol, and might keep one that needs instructions which the CPU lacks.
# So code that is compiled for each instruction set may define them only in that set's own namespace.
execute_process(COMMAND ${NM} --defined-only --demangle ${OBJECTS} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "baseline::loops")
  message(FATAL_ERROR "These are not the objects of an instruction set:\n${symbols}")
endif()
string(REGEX MATCHALL " W [^\n]*" shared "${symbols}")
list(FILTER shared EXCLUDE REGEX "cpu::baseline::")
if(shared)
  message(FATAL_ERROR "Every instruction set would define these: ${shared}")
endif()
