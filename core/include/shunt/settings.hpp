#pragma once

#include <string>

namespace shunt {

/// Each member takes the same text as its environment variable. Empty means the default.
struct Settings {
  std::string devices;       ///< SHUNT_DEVICES: the devices that may be used, such as "cpu,cuda:1"
  std::string force;         ///< SHUNT_FORCE: the devices that get every operation they support
  std::string memory_limit;  ///< SHUNT_MEMORY_LIMIT: for each device but the CPU, "0.8", "80%" or "8G"
  std::string plugin_path;   ///< SHUNT_PLUGIN_PATH: more folders of plugins, with colons between them
  std::string cache_dir;     ///< SHUNT_CACHE_DIR: the folder for profiles and compiled kernels
  std::string report;        ///< SHUNT_REPORT: a file that gets the report at exit, as JSON or as HTML
  std::string log;           ///< SHUNT_LOG: "off", "error", "warning", "info" or "debug"
  std::string precision;     ///< SHUNT_PRECISION: for float32 products, "exact", "tf32", "bf16" or "fp16"
  std::string reproducible;  ///< SHUNT_REPRODUCIBLE: "1" makes every decision follow from the stored profile
  std::string trace;         ///< SHUNT_TRACE: a file that gets a timeline for Perfetto at exit
  std::string timeout;       ///< SHUNT_TIMEOUT: the seconds after which a silent device has failed, or "off"
  std::string cache_limit;   ///< SHUNT_CACHE_LIMIT: the size of the compiled kernels that are kept, "512M"
  std::string plugin_options;  ///< SHUNT_PLUGIN_OPTIONS: such as "fpga.bitstream=gemm.bit;fpga.clock=200"
  std::string local_rank;  ///< SHUNT_LOCAL_RANK: its share of the host, "2/4" or "off"; else as mpirun says
  std::string isolate;  ///< SHUNT_ISOLATE: "1" runs each plugin in a process of its own, and "0" in this one
  std::string disable;  ///< SHUNT_DISABLE: what is left alone in an unchanged program, such as "python"
};

}  // namespace shunt
