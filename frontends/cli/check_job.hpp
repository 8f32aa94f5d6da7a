// The part of `shunt check` that runs a plugin's code. It is this same command, in a device process. The
// suite runs there too, since a proxy would hide how the plugin treats its memory.
#pragma once

#include "frontends/cli/conformance_run.hpp"
#include "plugins/process/device_process.hpp"
#include "plugins/process/message.hpp"

namespace shunt::cli {

inline constexpr const char* check_job_flag = "--as-device-process";

struct CheckJob {
  std::string file;  ///< empty for the CPU backend
  int device = -1;   ///< the one to check; with -1, it lists the plugin's name, operations and devices
};

/// What a job's message is about.
enum class News : uint8_t { name, operation, device, begin, end, threw, allow, finished };

conformance::Result result_in(MessageReader& message);

/// Gives how the process ended, if that was before the job did.
std::optional<DeviceProcess::Ending> run_in_device_process(
    const ConformanceRequest& request, const CheckJob& job,
    const std::function<void(News, MessageReader&)>& receive);

/// That process's side.
[[noreturn]] void do_a_check_job(const ConformanceRequest& request);

}  // namespace shunt::cli
