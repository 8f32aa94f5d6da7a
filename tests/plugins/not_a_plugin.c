/* A library with no entry symbol. It also shows that the ABI's header is C. */
#include <shunt/plugin.h>

size_t smallest_table(void) { return SHUNT_PLUGIN_MINIMUM_SIZE; }
