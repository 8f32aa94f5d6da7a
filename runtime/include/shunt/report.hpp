#pragma once

#include <cstdint>
#include <shunt/export.hpp>
#include <string>
#include <vector>

namespace shunt {

/// What ran where, and why.
struct Report {
  /// The calls of one operation, type and size class that ran on one device for one reason.
  struct Operation {
    std::string name;
    std::string dtype;
    std::string device;
    uint64_t calls = 0;
    double seconds = 0;            ///< transfers included; from a sample, for very small calls
    double predicted_seconds = 0;  ///< 0 where nothing had been measured
    std::string reason;
    std::string size;          ///< the range that a routine's largest size lies in, such as "257-1024"
    double saved_seconds = 0;  ///< an estimate; 0 unless they were moved for being faster there
  };
  struct Device {
    std::string id;
    uint64_t bytes_in = 0;
    uint64_t bytes_out = 0;
    uint64_t peak_bytes = 0;
    uint64_t kernels_compiled = 0;
    uint64_t checkpoints = 0;  ///< arrays that were saved to the host, in case it is lost
    double checkpoint_seconds = 0;
    double commit_seconds = 0;  ///< copying results that had to arrive whole before they replaced an input
    uint64_t bytes_from_peers = 0;  ///< that did not pass through the host, and are no part of `bytes_in`
    double check_seconds = 0;       ///< checking its eigenvalues, singular values and least-squares solutions
  };
  /// Work that a device failed, and that was finished on the host.
  struct Failover {
    std::string name;
    std::string dtype;
    std::string device;
    uint64_t count = 0;
    std::string reason;
  };

  /// The statements in one line of a Python program that shunt has put off, and has run on one device.
  struct Line {
    std::string place;  ///< "file:line"
    std::string device;
    uint64_t steps = 0;  ///< its operators and functions, each time that they ran
    double seconds = 0;  ///< of fused work, its share by estimate
  };
  /// Where such a program could not go on before its statements had run, or its arrays were on the host.
  struct Interruption {
    std::string place;
    std::string cause;
    uint64_t count = 0;
    uint64_t bytes = 0;  ///< that were brought to the host
    double seconds = 0;  ///< for that
  };

  std::vector<Operation> operations;
  std::vector<Device> devices;
  std::vector<Failover> failovers;
  double wall_seconds = 0;      ///< of the whole program
  double overhead_seconds = 0;  ///< that calls and evaluations spent loading, measuring, compiling, waiting
  /// What the program gained, after shunt's own costs. It counts only work that this run also timed on the
  /// host, and of threads or processes that ran side by side, only one.
  double saved_seconds = 0;
  /// The same, if every extrapolated time is right and all savings add up.
  double most_saved_seconds = 0;
  std::vector<std::string> omissions;  ///< a sentence for each way in which the report is incomplete
  std::vector<Line> lines;
  std::vector<Interruption> interruptions;
};

/// This process's report so far.
SHUNT_API Report report();

SHUNT_API std::string to_json(const Report& report);
SHUNT_API std::string to_table(const Report& report);

}  // namespace shunt
