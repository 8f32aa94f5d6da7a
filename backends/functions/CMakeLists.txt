# Source text that every backend compiles.
add_library(shunt_backend_functions INTERFACE)
shunt_expose_folder(shunt_backend_functions INTERFACE)
