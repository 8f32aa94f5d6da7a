#pragma once

#include <cstdint>
#include <shunt/export.hpp>
#include <string>
#include <vector>

namespace shunt {

/// What ran where, and why.
struct Report {
  /// The calls of one operation and type that ran on one device for one reason.
  struct Operation {
    std::string name;
    std::string dtype;
    std::string device;
    uint64_t calls = 0;
    double seconds = 0;            ///< transfers included; 0 for calls too small to time
    double predicted_seconds = 0;  ///< 0 where nothing had been measured
    std::string reason;
  };
  struct Device {
    std::string id;
    uint64_t bytes_in = 0;
    uint64_t bytes_out = 0;
    uint64_t peak_bytes = 0;
    uint64_t kernels_compiled = 0;
  };
  /// Work that a device failed, and that was finished on the host.
  struct Failover {
    std::string name;
    std::string dtype;
    std::string device;
    uint64_t count = 0;
    std::string reason;
  };

  std::vector<Operation> operations;
  std::vector<Device> devices;
  std::vector<Failover> failovers;
};

/// This process's report so far.
SHUNT_API Report report();

SHUNT_API std::string to_json(const Report& report);
SHUNT_API std::string to_table(const Report& report);

}  // namespace shunt
