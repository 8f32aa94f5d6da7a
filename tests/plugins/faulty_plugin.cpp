// The mock, with a fault in any one of its calls. See faults.hpp. A program that knows nothing of it gets a
// fault from an option such as `faulty.hang=N`.
#include <dlfcn.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <shunt/plugin.hpp>
#include <thread>

#include "faults.hpp"

namespace shunt::test {
namespace {

Faults faults;
const shunt_plugin* mock;

/// Counts a call. Gives the status that it is to fail with, if it can.
shunt_status strike() {
  const Fault fault = faults.fault;
  if (faults.has_struck && (fault == Fault::failure || fault == Fault::hang)) ++faults.calls_after_failure;
  const int call = ++faults.calls;
  if (fault == Fault::none || call < faults.at) return SHUNT_OK;
  if (fault == Fault::crash) std::raise(SIGSEGV);
  if (fault == Fault::kill) std::raise(SIGKILL);
  if (fault == Fault::exit) std::exit(3);
  const bool is_first = !faults.has_struck.exchange(true);
  while (is_first && faults.fault == Fault::hang) std::this_thread::sleep_for(std::chrono::microseconds(200));
  if (fault == Fault::failure) return SHUNT_FAILED;
  return fault == Fault::no_more_memory || (fault == Fault::out_of_memory && is_first) ? SHUNT_OUT_OF_MEMORY
                                                                                       : SHUNT_OK;
}

/// `Made` is the change in the number of handles.
template <auto Member, int Made = 0, class... Arguments>
shunt_status fallible(Arguments... arguments) {
  if (const shunt_status status = strike(); status != SHUNT_OK) {
    plugin::write_text(std::get<shunt_message*>(std::tuple(arguments...))->text, "it was told to fail");
    return status;
  }
  const shunt_status status = (mock->*Member)(arguments...);
  if (status == SHUNT_OK) faults.live_handles += Made;
  return status;
}

template <auto Member, class... Arguments>
void freeing(Arguments... arguments) {
  if (faults.fault != Fault::failure || faults.has_struck) strike();  // it cannot tell of a failure
  (mock->*Member)(arguments...);
  --faults.live_handles;
}

shunt_status poll(shunt_event* event, int32_t* done, shunt_message* message) {
  if (faults.fault != Fault::silence || !faults.has_struck)
    return fallible<&shunt_plugin::poll>(event, done, message);
  *done = 0;
  return SHUNT_OK;
}

shunt_status set_option(const char* name, const char* value, shunt_message* message) {
  return plugin::detail::guarded(message, [&] {
    const std::map<std::string, Fault> kinds{{"failure", Fault::failure}, {"hang", Fault::hang},
                                             {"silence", Fault::silence}, {"crash", Fault::crash},
                                             {"exit", Fault::exit},       {"kill", Fault::kill}};
    if (!kinds.contains(name)) throw std::invalid_argument("there is no such fault");
    faults.arm(kinds.at(name), std::stoi(value));
  });
}

shunt_plugin make_table(const shunt_host* host) {
  Dl_info self{};
  dladdr(&faults, &self);
  const auto file = std::filesystem::path(self.dli_fname).parent_path() / "../mock/libshunt_mock.so";
  mock = reinterpret_cast<decltype(&shunt_plugin_entry)>(
      dlsym(dlopen(file.c_str(), RTLD_NOW), "shunt_plugin_entry"))(host);
  using P = shunt_plugin;
  P table = *mock;
  table.name = "faulty";
  table.set_option = set_option;
  table.count_devices = fallible<&P::count_devices>;
  table.describe = fallible<&P::describe>;
  table.open = fallible<&P::open, 1>;
  table.allocate = fallible<&P::allocate, 1>;
  table.allocate_pinned = fallible<&P::allocate_pinned, 1>;
  table.register_pinned = fallible<&P::register_pinned>;
  table.create_queue = fallible<&P::create_queue, 1>;
  table.create_event = fallible<&P::create_event, 1>;
  table.prepare = fallible<&P::prepare>;
  table.record = fallible<&P::record>;
  table.wait = fallible<&P::wait>;
  table.poll = poll;
  table.upload = fallible<&P::upload>;
  table.download = fallible<&P::download>;
  table.copy_from_peer = fallible<&P::copy_from_peer>;
  table.launch = fallible<&P::launch>;
  table.close = freeing<&P::close>;
  table.release = freeing<&P::release>;
  table.release_pinned = freeing<&P::release_pinned>;
  table.destroy_queue = freeing<&P::destroy_queue>;
  table.destroy_event = freeing<&P::destroy_event>;
  return table;
}

}  // namespace
}  // namespace shunt::test

shunt::test::Faults* faults_of_the_plugin() { return &shunt::test::faults; }

const shunt_plugin* shunt_plugin_entry(const shunt_host* host) {
  static const shunt_plugin table = shunt::test::make_table(host);
  return &table;
}
