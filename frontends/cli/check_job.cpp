#include "frontends/cli/check_job.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/base/text.hpp"
#include "plugins/loader.hpp"
#include "plugins/process/attach.hpp"
#include "runtime/inventory/host_operations.hpp"
#include "runtime/profile/host_services.hpp"

namespace shunt::cli {
namespace {

/// The command asks for the next message, and each is the reply to that.
class Sender : public conformance::Listener {
 public:
  explicit Sender(LaneEnd& lane) : lane_(lane) {}

  template <class... Values>
  void send(News news, const Values&... values) {
    lane_.send(MessageWriter(news, values...).bytes());
    lane_.receive();
  }

  void begin(const conformance::Result& result) override { send_result(News::begin, result); }
  void end(const conformance::Result& result) override { send_result(News::end, result); }
  void allow(Seconds seconds) override { send(News::allow, seconds); }

 private:
  void send_result(News news, const conformance::Result& result) {
    send(news, result.operation, result.dtype, result.name, result.outcome, result.detail, result.error,
         result.tolerance, result.seconds, result.cpu_seconds);
  }

  LaneEnd& lane_;
};

Plugin load_for_a_check(const std::string& file) {
  return file.empty() ? Plugin(shunt_cpu_entry(&host_services())) : load_plugin(file, host_services());
}

void do_job(const ConformanceRequest& request, const CheckJob& job, Sender& sender) {
  use_kernel_cache({request.options.cache_dir, request.options.cache_limit_bytes});
  Plugin plugin = load_for_a_check(job.file);
  sender.send(News::name, plugin.name());
  if (!request.wanted_devices().empty() && !request.wanted_devices().names(plugin.name())) return;
  sender.begin({"plugin", "", "taking its options"});
  plugin.set_options(request.options.plugin_options);
  sender.begin({"plugin", "", "starting"});
  static_cast<void>(plugin.fingerprint());
  const std::vector<DeviceFacts> devices = plugin.enumerate();
  if (job.device < 0) {
    for (const std::string& name : plugin.operation_names()) sender.send(News::operation, name);
    for (const DeviceFacts& facts : devices)
      sender.send(News::device, facts.name, facts.address, facts.flags);
    return;
  }
  const Plugin cpu = load_for_a_check("");
  static_cast<void>(cpu.enumerate());
  conformance::check_device(plugin, job.device, job.file.empty() ? &plugin : &cpu, request.suite, sender);
}

Command this_command_again() {
  std::vector<std::string> words;
  std::ifstream typed("/proc/self/cmdline");
  for (std::string word; std::getline(typed, word, '\0');) words.push_back(word);
  words.at(0) = std::filesystem::read_symlink("/proc/self/exe");
  words.insert(std::ranges::find(words, "check") + 1, check_job_flag);
  return Command(std::move(words));
}

}  // namespace

conformance::Result result_in(MessageReader& message) {
  return {message.take_text(),    message.take_text(),
          message.take_text(),    message.take<conformance::Outcome>(),
          message.take_text(),    message.take<double>(),
          message.take<double>(), message.take<double>(),
          message.take<double>()};
}

std::optional<DeviceProcess::Ending> run_in_device_process(
    const ConformanceRequest& request, const CheckJob& job,
    const std::function<void(News, MessageReader&)>& receive) {
  // A job that notices a silence itself can say more about it.
  constexpr Seconds grace = 1;
  DeviceProcess process(this_command_again());
  std::optional<DeviceProcess::Ending> early;
  Seconds allowed = request.suite.timeout;
  try {
    DeviceProcess::Line line(process);
    for (std::string asked = MessageWriter(job.file, job.device).bytes();; asked.clear()) {
      MessageReader message(line.call(asked, allowed + grace));
      const auto news = message.take<News>();
      if (news == News::finished) break;
      if (news == News::allow) {
        allowed = message.take<Seconds>();
      } else {
        receive(news, message);
      }
    }
  } catch (const DeviceError& failure) {
    early = process.ending().value_or(DeviceProcess::Ending{false, failure.what()});
    if (early->is_a_hang)
      early->cause = fmt::format("no answer in {}; SHUNT_TIMEOUT sets that limit", format_seconds(allowed));
  }
  process.end({false, "its job was done"});
  process.wait_until_gone();
  return early;
}

void do_a_check_job(const ConformanceRequest& request) {
  LaneEnd lane(attach_to_program().lanes.front(), LaneEnd::Side::device);
  MessageReader asked(lane.receive());
  const CheckJob job{asked.take_text(), asked.take<int>()};
  Sender sender(lane);
  try {
    do_job(request, job, sender);
  } catch (const std::exception& failure) {
    sender.send(News::threw, std::string_view(failure.what()));
  }
  std::fflush(stdout);
  sender.send(News::finished);
  _exit(0);
}

}  // namespace shunt::cli
